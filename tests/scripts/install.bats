#!/usr/bin/env bats
# The install scripts, on a PATH whose package managers only note how they were called.

bats_require_minimum_version 1.5.0
load ../e2e/support/assert

# fake PROGRAM [BODY]
fake() {
    printf '#!/bin/sh\necho "%s $*" >>calls\n%s\n' "$1" "${2:-}" >"bin/$1"
    chmod +x "bin/$1"
}

bare() {
    env -i "PATH=$PWD/bin" "$@"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp -r "$BATS_TEST_DIRNAME/../../scripts" .
    mkdir bin
    touch calls
    for program in bash dirname env ln mkdir realpath sed; do
        ln -s "$(type -P "$program")" bin/
    done
}

@test "nothing is installed when nothing is missing" {
    fake apt-get
    fake micromamba
    fake tofu
    run -0 bare scripts/install-packages program:sed:sed
    run -0 bare scripts/install-tools tofu
    assert_equal "$(<calls)" ""
}

@test "only missing packages are installed, with sudo unless we are root" {
    fake apt-get
    fake sudo '"$@"'
    fake id 'echo 0'
    run -0 bare scripts/install-packages program:sed:sed program:jq:jq library:inih:libinih-dev
    assert_equal "$output" "Installing with apt-get: jq libinih-dev"
    assert_contains "$(<calls)" "install -y --no-install-recommends jq libinih-dev"
    assert_lacks "$(<calls)" sudo

    fake id 'echo 1000'
    run -0 bare scripts/install-packages program:jq:jq
    assert_equal "$output" "Installing with sudo apt-get: jq"
    grep -q '^sudo .*apt-get .* install .* jq$' calls
}

@test "what cannot be installed is named" {
    run -1 bare scripts/install-packages program:jq:jq
    assert_contains "$output" "Missing: jq."

    fake id 'echo 0'
    fake apt-get 'exit 100'
    run -1 bare scripts/install-packages program:jq:jq
    assert_contains "$output" "Missing: jq. apt-get could not"
}

@test "tools come from conda-forge alone, and one that it lacks does not cost the others" {
    fake mamba 'case "$*" in *garage*) exit 1 ;; esac'
    run -0 bare scripts/install-tools garage tofu
    assert_contains "$output" "Could not install garage"
    assert_contains "$(<calls)" "--override-channels --channel conda-forge opentofu"
    assert_equal "$(ls .tools/bin)" tofu
}

@test "with no conda at all, the way to get the tools is given" {
    run -0 bare scripts/install-tools tofu
    assert_contains "$output" "Not on PATH: tofu. With micromamba"
}
