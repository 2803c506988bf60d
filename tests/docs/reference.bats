#!/usr/bin/env bats
# The parts of the manual that `make docs` writes.
# builds: tests/docs/reference_tool

bats_require_minimum_version 1.5.0
load ../e2e/support/assert

PROJECT=$BATS_TEST_DIRNAME/../..
TOOL=$PROJECT/build/asan/tests/docs/reference_tool

setup() {
    cd "$BATS_TEST_TMPDIR" && cp -r "$PROJECT/docs" "$PROJECT/config" .
}

# assert_noticed_and_mended FILE SED_SCRIPT
assert_noticed_and_mended() {
    sed -i "$2" "$1"
    run -1 "$TOOL" check .
    assert_equal "$output" "$1 is stale. Make your change in the program's table, and run: make docs"
    "$TOOL" write .
    cmp "$1" "$PROJECT/$1"
}

@test "the reference is what the program's tables say" {
    "$TOOL" check "$PROJECT"
}

@test "a stale command, setting or error fails the check, and is written anew" {
    assert_noticed_and_mended docs/reference/commands.md '/^| .--unlocked/d'
    assert_noticed_and_mended docs/reference/settings.md 's/512MiB/1GiB/'
    assert_noticed_and_mended docs/reference/errors.md 's/HTTP error: 412/HTTP error: 409/'
    assert_noticed_and_mended config/tfledger.ini '/^#wait/d'
}

@test "what is written by hand is kept, and a page without its marker fails" {
    local page=docs/reference/errors.md
    sed -i -e '1i Before.' -e '$a After.' $page
    cp $page edited
    sed -i 's/HTTP error: 412/stale/' $page
    "$TOOL" write .
    cmp $page edited
    sed -i '/writes up to here/d' $page
    run -1 "$TOOL" check .
    assert_contains "$output" "$page needs a line with"
}
