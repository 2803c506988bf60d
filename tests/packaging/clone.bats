#!/usr/bin/env bats
# `make install` from a fresh clone, which has only what is committed.
# for-each: FLAVOUR=release

load ../e2e/support/e2e
load support/installed

setup() {
    installed_setup
}

teardown() {
    installed_teardown
}

@test "a fresh clone installs a program that works without it, and uninstalls all but states" {
    local prefix="$WORK/my tools"
    require_program git
    git config --global safe.directory '*'
    git clone -q "$ROOT" source
    make -s -C source install "PREFIX=$prefix" CFLAGS='-O0 -g0'
    make -s -C source install PREFIX=/opt/x "DESTDIR=$WORK/staged" CFLAGS='-O0 -g0'
    grep -q '^ExecStart="/opt/x/bin/tfledger" serve' staged/opt/x/lib/systemd/system/tfledger.service
    assert_equal "$(git -C source status --porcelain)" ''
    mv source hidden
    chmod 700 hidden

    use_installed "$prefix/bin/tfledger" 65534:65534
    node_launch main serve
    assert_an_apply_is_recorded
    node_stop

    echo mine >"$prefix/bin/other"
    make -s -C hidden uninstall "PREFIX=$prefix"
    make -s -C hidden uninstall PREFIX=/opt/x "DESTDIR=$WORK/staged"
    assert_equal "$(find "$prefix" staged -type f)" "$prefix/bin/other"
    [[ -f home/.local/share/tfledger/store/tfledger.json ]]
}

@test "a PREFIX that is not a full path is refused" {
    run -2 "$ROOT/scripts/install-files" install tools "$WORK/staged/"
    assert_contains "$output" "PREFIX must be a full path"
    [[ ! -e staged ]]
}
