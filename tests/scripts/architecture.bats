#!/usr/bin/env bats
# The page that guides a newcomer through the code.

load ../e2e/support/assert

@test "each path that the architecture names exists" {
    cd "$BATS_TEST_DIRNAME/../.."
    mapfile -t paths < <(grep -oP '\x60\K[a-z]+/[a-z_/.]*(?=\x60)' docs/internals/architecture.md)
    ((${#paths[@]} > 0))
    for path in "${paths[@]}"; do
        [[ -e $path ]] || fail "the page names $path, which is not there"
    done
}
