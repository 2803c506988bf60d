#!/usr/bin/env bats
# `terraform login` and `tofu login`, with Chromium in the person's place.
# builds: tests/backend/auth/oidc/login_tool

load ../e2e/support/e2e
load ../e2e/support/cloud
load ../e2e/support/provider

# Leaves the clients without a token, and with no browser of their own to open.
start_logged_out() {
    require_program node chromium terraform tofu
    cloud_start main "$@"
    # With this variable set, they do not read the file in which they save a token.
    unset TF_CLI_CONFIG_FILE TF_INPUT
    cp anonymous.tfrc "$HOME/.terraformrc"
    mkdir bin "$HOME/.terraform.d"
    ln -s "$(type -P true)" bin/xdg-open
    export PATH=$WORK/bin:$PATH NODE_EXTRA_CA_CERTS=$WORK/ca.crt
}

# log_in CLIENT SCENARIO: also writes a stack of that name, whose `init` needs the login.
log_in() {
    CLIENT=$1
    rm -f "$HOME/.terraform.d/credentials.tfrc.json"
    cloud_stack_write "$CLIENT" cloud "name = \"$CLIENT\""
    run -1 tf "$CLIENT" init
    assert_contains "$output" "login $CLOUD_HOST"
    node "$BATS_TEST_DIRNAME/login.js" "$CLIENT" "$2"
    tf "$CLIENT" init
}

# assert_applies_as ACTOR
assert_applies_as() {
    apply "$CLIENT"
    assert_json "$(tfledger history "acme/$CLIENT" --json)" '.versions[0].actor' "$1"
}

@test "the clients log in through the page, by a token or a provider, until that is revoked" {
    provider_start https 'write:acme/*'
    start_logged_out --config oidc.ini
    log_in terraform token
    assert_applies_as ann
    log_in tofu provider
    assert_applies_as oidc:corp:ada

    run -0 tfledger login list
    tfledger login revoke "$(awk '$2 == "oidc:corp:ada" { print $1 }' <<<"$output")"
    run -1 tf tofu plan
    assert_contains "$output" unauthorized
    assert_lacks "$(node_log)" tfl_
}

@test "the clients take a pasted token, where the server offers no code flow" {
    start_logged_out --login-method paste --login-lifetime 3d
    log_in terraform paste
    log_in tofu paste
    assert_applies_as for-tofu
}
