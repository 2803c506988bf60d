#!/usr/bin/env bats
# The steps of docs/guides/access.md.
# builds: tests/backend/auth/oidc/login_tool

load ../support/e2e
load ../support/guide
load ../support/provider

@test "a person's token opens what it names, until it is revoked" {
    local admin=$TFLEDGER_TOKEN
    client_setup
    node_start
    stack_new network prod/network
    apply network
    guide_replace https://state.example.com "$URL"

    guide_open guides/access.md "Give a person a token"
    guide_step 1
    GUIDE_ANSWER=$(grep '^tfl_' <<<"$output") guide_step 2
    assert_all_steps_ran
    stack_new app dev/app
    apply app
    assert_no_changes network
    run -1 apply network
    assert_contains "$output" "HTTP remote state endpoint invalid auth"

    export TFLEDGER_TOKEN=$admin
    guide_open guides/access.md "Take access away"
    guide_step 1
    assert_all_steps_ran
    run -1 tf app plan
    assert_contains "$output" "HTTP remote state endpoint requires auth"
}

@test "a configuration reads another's outputs with the token of its own backend" {
    client_setup
    node_start
    stack_new network prod/network
    apply network
    TF_HTTP_PASSWORD=$(tfledger token create app --grant write:dev/app --grant outputs:prod/network)
    stack_new app dev/app
    cd app
    guide_replace https://state.example.com "$URL"
    guide_open guides/access.md "Share only the outputs"
    guide_step 1
    assert_all_steps_ran

    echo 'output "seen" { value = length(data.terraform_remote_state.network.outputs.ids) }' >seen.tf
    apply app
    assert_equal "$(tf app output seen)" 2
    assert_equal "$(TFLEDGER_TOKEN=$TF_HTTP_PASSWORD status_of GET /state/prod/network)" 403
}

# curl sends what the web page does; tests/web has its buttons.
@test "a member of the group signs in through the provider, and makes a login" {
    local browser=(curl -fsSL -b cookies -c cookies -H 'Tfledger-Page: 1') secret
    provider_start http
    guide_replace https://state.example.com "http://127.0.0.1:$(<nodes/main/port)"
    guide_replace https://login.example.com "$PROVIDER"
    guide_replace 'client_id = tfledger' 'client_id = tfledger-page'
    guide_open guides/access.md "Let people sign in through your identity provider"
    guide_step 1
    assert_all_steps_ran
    node_start main --config tfledger.ini

    "${browser[@]}" -H 'Accept: text/html' "$URL/v1/sign-in/corp" >/dev/null
    secret=$("${browser[@]}" --json '{}' "$URL/v1/logins" | jq -r .secret)
    assert_json "$(TFLEDGER_TOKEN=$secret tfledger whoami --json)" '[.actor, .grants]' \
        '["oidc:corp:ada",["admin:*"]]'
    tfledger login revoke "$(tfledger login list --json | jq -r '.logins[0].name')"
    run -1 env "TFLEDGER_TOKEN=$secret" tfledger whoami
}
