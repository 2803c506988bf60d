#!/usr/bin/env bats
# The page that names the tests behind each promise.

load ../e2e/support/assert

@test "each test that the guarantees name exists" {
    cd "$BATS_TEST_DIRNAME/.."
    mapfile -t paths < <(grep -oP '\x60\K[a-z0-9_/]+\.(c|bats)(?=\x60)' ../docs/internals/guarantees.md)
    ((${#paths[@]} > 0))
    for path in "${paths[@]}"; do
        [[ -e $path ]] || fail "the page names tests/$path, which is not there"
    done
}
