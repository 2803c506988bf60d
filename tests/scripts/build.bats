#!/usr/bin/env bats
# The Makefile, on a tree of two small files.

bats_require_minimum_version 1.5.0
load ../e2e/support/assert

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp -r "$BATS_TEST_DIRNAME"/../../{Makefile,scripts,.clang-format,.clang-tidy,.shellcheckrc} .
    mkdir base cli tests
    echo 'int answer(void);' >base/answer.h
    printf '#include "base/answer.h"\n\nint answer(void)\n{\n    return 0;\n}\n' >base/answer.c
    printf '#include "base/answer.h"\n\nint main(void)\n{\n    return answer();\n}\n' >cli/main.c
    unset QUIET
}

@test "objects are rebuilt when the flags change, and only then" {
    make
    run -0 make
    assert_lacks "$output" CC
    run -0 make "CPPFLAGS=-DWORD='\"two words\"'"
    assert_contains "$output" "CC  build/release/base/answer.o"
}

@test "the code of a removed file is not linked any more" {
    make
    rm base/answer.c
    run -2 make
    assert_contains "$output" "undefined reference"
}

@test "the compilers, clang-tidy and clang-format can each fail the lint" {
    make lint-gcc lint-clang lint-format

    echo 'int  undeclared(void) { return 0; }' >tests/warning.c
    for check in lint-gcc lint-clang; do
        run -2 make "$check"
        assert_contains "$output" missing-prototypes
    done
    run -2 make lint-format
    assert_contains "$output" tests/warning.c

    rm tests/warning.c
    echo '#define TWICE(x) x * 2' >>base/answer.h
    run -2 make lint-clang
    assert_contains "$output" bugprone-macro-parentheses
}
