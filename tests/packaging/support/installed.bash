# shellcheck shell=bash
# Running an installed tfledger and the client as an ordinary user, outside the checkout. Load it
# after support/e2e.

# The runner's own folders are closed to other users.
installed_setup() {
    local place
    place=$(mktemp -d /tmp/tfledger-installed.XXXXXX)
    chmod 755 "$place"
    umask 022
    BATS_TEST_TMPDIR=$place e2e_setup
    unset TFLEDGER_ADMIN_TOKEN
    client_setup
    unset TFLEDGER_TOKEN TF_HTTP_USERNAME TF_HTTP_PASSWORD
    mkdir bin app
    cp "$(command -v "$CLIENT")" client
    PATH=$WORK/bin:$PATH
}

installed_teardown() {
    local status=0
    e2e_teardown || status=1
    rm -rf "$WORK"
    return "$status"
}

# wrap NAME PROGRAM UID:GID: from now on NAME runs PROGRAM, as that user if we are root.
wrap() {
    local drop=''
    if ((EUID == 0)); then
        drop="setpriv --reuid ${3%:*} --regid ${3#*:} --clear-groups"
    fi
    printf '#!/bin/sh\nexec %s "%s" "$@"\n' "$drop" "$2" >"$WORK/bin/$1"
    chmod 755 "$WORK/bin/$1"
    hash -r
}

# use_installed PROGRAM UID:GID: the client runs as nobody.
use_installed() {
    wrap tfledger "$1" "$2"
    wrap "$CLIENT" "$WORK/client" 65534:65534
    ((EUID != 0)) || chown 65534:65534 "$WORK/app" "$WORK/home"
}

# As the README has it.
assert_an_apply_is_recorded() {
    [[ $(stat -c %u "/proc/$(node_pid)") != 0 ]] || fail "the server runs as root"
    eval "$(tfledger env)"
    stack_new app prod/app
    apply app
    [[ $(stat -c %u app/.terraform) != 0 ]] || fail "the client ran as root"
    assert_json "$(tfledger history prod/app --json)" '.versions[0].resources' 2
}
