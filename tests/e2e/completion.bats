#!/usr/bin/env bats
# The man page and the completions, in the real man, bash and zsh.

load support/e2e

command_names() {
    tfledger --help | sed -nE 's/^  ([a-z]+( [a-z]+)?)( .*)?$/\1/p'
}

# typed SHELL LINE...: types each line and a tab at a real prompt, and prints what it has become.
typed() {
    require_program zsh
    mkdir -p functions
    touch 'some file.ini'
    tfledger completion zsh >functions/_tfledger
    tfledger completion bash >completion.bash
    TERM=dumb timeout 120 zsh -f "$ROOT/tests/e2e/support/type_lines.zsh" "$@"
}

assert_completes() {
    run -0 typed "$1" 'rollb' 'tok' 'token rev' 'help hist' 'serve --require-l' \
        'serve --log-format j' 'serve --log-format=j' 'serve --s3-sse aws:kms:d' 'serve --config som' \
        'serve --config=som' 'key new som' 'token create ci --grant a --gra' 'completion z' \
        'history --require-l' 'history som' 'serve --listen som'
    assert_equal "${output//--grant=/--grant}" "$(printf '%s\n' 'rollback' 'token' 'token revoke' \
        'help history' 'serve --require-lock' 'serve --log-format json' 'serve --log-format=json' \
        'serve --s3-sse aws:kms:dsse' 'serve --config some file.ini' 'serve --config=some file.ini' \
        'key new some file.ini' 'token create ci --grant a --grant' 'completion zsh' \
        'history --require-l' 'history som' 'serve --listen som')"
}

@test "bash completes commands, flags, choices and files" {
    assert_completes bash
}

@test "zsh completes commands, flags, choices and files" {
    assert_completes zsh
}

@test "every command's flags complete in both shells" {
    local inputs shell
    mapfile -t inputs < <(command_names | sed 's/$/ --hel/')
    ((${#inputs[@]} > 20))
    for shell in bash zsh; do
        run -0 typed "$shell" "${inputs[@]}"
        assert_equal "$output" "$(printf '%s\n' "${inputs[@]/%/p}")"
    done
}

@test "the man page has every command and setting, and no warning" {
    local name page
    require_program groff man
    tfledger completion man >tfledger.1
    run -0 groff -man -Tutf8 -ww -z tfledger.1
    assert_equal "$output" ''
    page=$(LC_ALL=C.UTF-8 MANWIDTH=80 man --warnings -P cat -l tfledger.1 2>warnings)
    assert_equal "$(<warnings)" ''
    while read -r name; do
        assert_contains "$page" $'\n'"   tfledger $name"
    done < <(command_names)
    for name in $(tfledger serve --help | grep -oE '^  (--[a-z0-9-]+|TFLEDGER_\w+)'); do
        assert_contains "$page" "$name"
    done
    assert_contains "$page" $'Undoing a change\n   tfledger undo'
    assert_contains "$page" ' ~/.local/share/tfledger/store'
}

@test "another shell is refused" {
    run -2 tfledger completion fish
    assert_contains "$output" "bash, zsh or man"
}
