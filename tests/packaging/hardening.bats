#!/usr/bin/env bats
# What the release build does against exploits, as the binary shows it.
# for-each: FLAVOUR=release

load ../e2e/support/e2e

@test "the program is a PIE with full RELRO and no executable stack" {
    run -0 readelf -W --dynamic --program-headers "$ROOT/build/release/tfledger"
    grep -E 'FLAGS_1.* NOW .*PIE' <<<"$output"
    grep GNU_RELRO <<<"$output"
    grep -E 'GNU_STACK.* RW ' <<<"$output"
}

@test "the program checks its stack and its buffers" {
    run -0 readelf -W --dyn-syms "$ROOT/build/release/tfledger"
    assert_contains "$output" __stack_chk_fail
    grep -E '__v?snprintf_chk' <<<"$output"
}

@test "every file was compiled with stack clash and control-flow protection" {
    local units
    units=$(readelf --debug-dump=info --dwarf-depth=1 "$ROOT/build/release/tfledger" |
        grep 'DW_AT_producer.*gnu17') || skip "missing: a build by gcc, which records its flags"
    run -1 grep -v -e -fstack-clash-protection <<<"$units"
    case $(uname -m) in
    x86_64) run -1 grep -v -e -fcf-protection <<<"$units" ;;
    aarch64) run -1 grep -v -e -mbranch-protection <<<"$units" ;;
    esac
}

@test "a distribution's own _FORTIFY_SOURCE is left alone" {
    cp "$ROOT/Makefile" .
    mkdir base
    echo '_Static_assert(_FORTIFY_SOURCE == 1, "level");' >base/level.c
    CI=true make build/release/base/level.o CPPFLAGS=-D_FORTIFY_SOURCE=1
    CI=true make build/release/base/level.o CFLAGS=-Wp,-D_FORTIFY_SOURCE=1
    run -2 make build/release/base/level.o CPPFLAGS= CFLAGS=
}
