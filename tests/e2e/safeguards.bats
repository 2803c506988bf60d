#!/usr/bin/env bats
# for-each: CLIENT=tofu,terraform STORE=s3

load support/e2e

# as_stack STACK COMMAND...: runs the command as a client that names that stack.
as_stack() {
    TF_HTTP_USERNAME="stack=$1" "${@:2}"
}

one_line() {
    tr -s ' \n' ' ' <<<"$output"
}

@test "a pasted address stops at the lock, and a freeze stops the other node" {
    client_setup
    node_start other
    stack_new pasted prod/network
    node_start main
    stack_new network prod/network
    stack_add_gate network
    as_stack github.com/acme/infra//network client_start network apply -auto-approve
    gate_await
    run -0 tfledger lock 'prod/*' --reason failover --yes
    assert_contains "$(one_line)" "may finish: NAME"
    gate_open
    client_await network 0

    redis-cli -u "$REDIS_URL" flushall
    run -1 apply pasted
    assert_contains "$output" failover
    run -1 tf pasted force-unlock -force "$(api GET /v1/locks | jq -r '.locks[0].id')"
    run -1 tfledger unlock prod/network --yes
    assert_contains "$output" "tfledger unlock 'prod/*'"
    tfledger unlock 'prod/*' --yes

    run -1 as_stack github.com/acme/infra//web apply pasted -var items=0
    assert_contains "$(one_line)" \
        "stack github.com/acme/infra//network, but this is the stack github.com/acme/infra//web"
    assert_lacks "$output" Destroying
    assert_json "$(tfledger events prod/network --json)" '.events[0].error' wrong_stack
    as_stack git@work%3Aann/infra.git//network/ assert_no_changes network

    mkdir reader
    cat >reader/main.tf <<END
data "terraform_remote_state" "network" {
  backend = "http"
  config  = { address = "$URL/state/prod/network" }
}
output "count" { value = length(data.terraform_remote_state.network.outputs.ids) }
END
    run -0 as_stack github.com/acme/infra//reader apply reader
    assert_contains "$output" "count = 2"
}
