#!/usr/bin/env bats
# Real clients with scoped tokens, and with tokens that expire or are revoked.
# for-each: CLIENT=tofu,terraform

load support/e2e

setup() {
    e2e_setup
    client_setup
    node_start
}

# is_turned_away SECRET
is_turned_away() {
    [[ $(TFLEDGER_TOKEN=$1 status_of GET /v1/whoami) == 401 ]]
}

@test "a token for dev applies to dev, and is forbidden an address copied from prod" {
    stack_new prod prod/app
    apply prod
    prod_version=$(head_version prod/app)
    TF_HTTP_PASSWORD=$(tfledger token create ci-dev --grant 'write:dev/*')

    stack_new dev dev/app
    apply dev
    assert_json "$(tfledger history dev/app --json)" '.versions[0].actor' ci-dev

    run -1 apply prod -var items=0
    assert_contains "$output" "invalid auth"
    assert_contains "$(node_log | grep 'path=/state/prod/app' | tail -n 1)" "status=403"
    assert_equal "$(head_version prod/app)" "$prod_version"
    assert_json "$(TFLEDGER_TOKEN=$TF_HTTP_PASSWORD tfledger list --json)" '[.states[].name]' \
        '["dev/app"]'
    assert_lacks "$(node_log)" "$TF_HTTP_PASSWORD"
}

@test "an outputs token feeds terraform_remote_state, and cannot read the state" {
    assert_equal "$(post_state prod/network 1 first vpc-123)" 200
    TF_HTTP_PASSWORD=$(tfledger token create reader --grant outputs:prod/network)
    mkdir consumer
    cat >consumer/main.tf <<END
variable "route" { default = "outputs" }

data "terraform_remote_state" "network" {
  backend = "http"
  config  = { address = "$URL/\${var.route}/prod/network" }
}

output "mark" { value = data.terraform_remote_state.network.outputs.mark }
END
    run -0 apply consumer
    assert_contains "$output" 'mark = "vpc-123"'
    run -1 apply consumer -var route=state
    assert_contains "$output" "invalid auth"
}

@test "a token that expires during an apply still saves, and cannot start another" {
    stack_new app app
    stack_add_gate app
    # On a busy machine, the token can expire before the client has its lock.
    for seconds in 3 15 60; do
        TF_HTTP_PASSWORD=$(tfledger token create "ci-$seconds" --grant write:app --expires "${seconds}s")
        client_start app apply -auto-approve
        eventually has_reached_the_gate_or_ended
        [[ ! -e reached ]] || break
        client_await app 1
    done
    eventually is_turned_away "$TF_HTTP_PASSWORD"
    gate_open
    client_await app 0

    assert_json "$(tfledger history app --json)" '.versions[0] | [.actor, .resources]' \
        "[\"ci-$seconds\",3]"
    assert_json "$(tfledger locks --json)" .locks '[]'
    run -1 tf app plan
    assert_contains "$output" "requires auth"
}

has_reached_the_gate_or_ended() {
    [[ -e reached ]] || ! process_is_alive "$(<app.client)"
}

@test "a token works at once on another node, until it is revoked on the first" {
    node_start other
    stack_new app app
    node_use main
    TF_HTTP_PASSWORD=$(tfledger token create ci --grant plan:app)
    tf app plan
    # The role cannot save a state, so its apply must stop before it creates anything.
    run -1 tf app apply -auto-approve
    assert_contains "$output" "Error acquiring the state lock"
    assert_lacks "$output" Creating

    run -0 tfledger token revoke ci
    is_turned_away "$TF_HTTP_PASSWORD"
    node_use other
    eventually is_turned_away "$TF_HTTP_PASSWORD"
    run -1 tf app plan
    assert_contains "$output" "requires auth"
}
