# shellcheck shell=bash
# Assertions that say what they found.

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
    [[ $1 == "$2" ]] || fail "expected: $2" "actual:   $1"
}

# assert_contains TEXT PART
assert_contains() {
    [[ $1 == *"$2"* ]] || fail "expected to find: $2" "in: $1"
}

# assert_lacks TEXT PART
assert_lacks() {
    [[ $1 != *"$2"* ]] || fail "expected not to find: $2" "in: $1"
}

# assert_json JSON FILTER EXPECTED: what jq makes of it, compact and with a string unquoted.
assert_json() {
    local actual
    actual=$(jq -rc "$2" <<<"$1") || actual='(jq failed)'
    [[ $actual == "$3" ]] || fail "$2" "expected: $3" "actual:   $actual" "in: $1"
}

# eventually COMMAND...: repeats it until it succeeds, for up to 90 s.
eventually() {
    local deadline=$((SECONDS + 90))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never came true: $*" || return
        sleep 0.05
    done
}

# Skips the test unless each program is on PATH.
require_program() {
    local program
    for program in "$@"; do
        command -v "$program" >/dev/null ||
            skip "missing: $program. Put it on PATH, or install micromamba and run 'make test'."
    done
}
