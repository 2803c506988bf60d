#!/usr/bin/env bats
# scripts/check-docs on small trees.

bats_require_minimum_version 1.5.0
load ../e2e/support/assert

CHECK=$BATS_TEST_DIRNAME/../../scripts/check-docs
# In a variable, so that the check of the project does not take these pages for its own.
DOCS=docs

assert_found() {
    run -1 "$CHECK" .
    assert_contains "$output" "$1"
}

setup() {
    require_program lychee
    mkdir "$BATS_TEST_TMPDIR/a tree" && cd "$BATS_TEST_TMPDIR/a tree" || return
    mkdir -p $DOCS/{guides,reference} config
    echo '# Concepts' >$DOCS/concepts.md
    printf '# Start\n\n## First apply\n' >$DOCS/guides/start.md
    echo '[a](../guides/start.md#first-apply) [b](https://example.invalid/)' >$DOCS/reference/api.md
    echo "# See $DOCS/guides/start.md#first-apply." >config/sample.ini
}

@test "a sound manual passes" {
    run -0 "$CHECK" .
    assert_equal "$output" ""
}

@test "a link to a missing page, heading or picture fails" {
    for target in $DOCS/gone.md $DOCS/guides/start.md#gone '#gone' $DOCS/gone.png; do
        echo "[a]($target)" >README.md
        assert_found "$target"
    done
}

@test "a message that names a missing page or heading fails" {
    for target in $DOCS/gone.md $DOCS/guides/start.md#gone; do
        echo "puts(\"See /usr/share/doc/tfledger/$target.\");" >main.c
        assert_found "main.c:1 names $target, which is not there"
    done
}

@test "the concepts and the guides fail at 12,000 words" {
    seq 11992 >$DOCS/guides/long.md
    run -0 "$CHECK" .
    echo more >>$DOCS/concepts.md
    assert_found "have 12000 words"
}

@test "without lychee the check fails" {
    mkdir scripts bin
    cp "$CHECK" scripts
    ln -s "$(command -v bash)" "$(command -v realpath)" "$(command -v dirname)" bin
    run -1 env PATH="$PWD/bin" scripts/check-docs
    assert_contains "$output" "cannot be checked without lychee"
}
