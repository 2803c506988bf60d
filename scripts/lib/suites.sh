# shellcheck shell=bash
# Finding the test suites. A suite is a line: a file, then the NAME=VALUE settings to run it with.

# suites_expand SUITE NAME=A,B...: one line for each combination of values.
suites_expand() {
    local value values
    if (($# == 1)); then
        echo "$1"
        return
    fi
    IFS=, read -ra values <<<"${2#*=}"
    for value in "${values[@]}"; do
        suites_expand "$1 ${2%%=*}=$value" "${@:3}"
    done
}

# The slow kinds come first, so that the cores finish together. tests/releases has a runner of its own.
suites_all() {
    local file settings
    find tests -name '*.bats' ! -path 'tests/releases/*' | sort | while read -r file; do
        read -ra settings <<<"$(sed -n 's/^# for-each: //p' "$file")"
        suites_expand "$file" "${settings[@]}"
    done
    find tests -name '*_test.c' | sort | while read -r file; do
        echo "$file"
        if grep -qE 'pthread_create|ThreadSanitizer' "$file"; then
            echo "$file FLAVOUR=tsan"
        fi
        if grep -q "without a sanitizer" "$file"; then
            echo "$file FLAVOUR=release"
        fi
    done
    find tests -name '*_fuzz.c' | sort
}

# The suites whose line has all the given words.
suites_matching() {
    local suite word
    suites_all | while read -r suite; do
        for word in "$@"; do
            [[ $suite == *"$word"* ]] || continue 2
        done
        echo "$suite"
    done
}

# What must be built for suite $1. A bats file names its programs in a line `# builds: PATH...`.
suite_programs() {
    local file=${1%% *} flavour=asan program
    [[ ! $1 =~ FLAVOUR=([a-z]+) ]] || flavour=${BASH_REMATCH[1]}
    if [[ $file == *.c ]]; then
        echo "build/$flavour/${file%.c}"
        return
    fi
    if grep -qE '^load .*support/e2e' "$file"; then
        echo "build/$flavour/tfledger"
    fi
    if [[ $file == tests/web/* ]]; then
        echo node_modules/.package-lock.json
    fi
    sed -n 's/^# builds: //p' "$file" | xargs -r -n 1 | while read -r program; do
        echo "build/$flavour/$program"
    done
}
