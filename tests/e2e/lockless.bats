#!/usr/bin/env bats
# Real clients whose backend has only an address.
# for-each: CLIENT=tofu,terraform

load support/e2e

setup() {
    e2e_setup
    client_setup
    node_start
}

@test "a long apply without a lock does not undo one that came between" {
    stack_new slow app '# no locks'
    stack_new quick app '# no locks'
    apply slow
    stack_add_gate slow
    echo 'resource "terraform_data" "first" {}' >"$WORK/slow/first.tf"
    client_start slow apply -auto-approve
    gate_await
    apply quick -var items=3

    # A client saves in the middle of an apply only 20 s after its first resource.
    sleep 21
    gate_open
    client_await slow 1
    assert_json "$(api GET /v1/states/app/-/refusals)" '[.refusals[-1].error, .refusals[0].error]' \
        '["stale_serial","superseded"]'
    assert_no_changes quick -var items=3
    assert_contains "$(tfledger show app --refusal 2)" '"gate"'
}

@test "the slower of two first applies fails, and keeps what it created" {
    stack_new slow app '# no locks'
    stack_new quick app '# no locks'
    stack_add_gate slow
    client_start slow apply -auto-approve
    gate_await
    TF_HTTP_PASSWORD=$(tfledger token create quick --grant write:app --json | jq -r .secret) apply quick

    gate_open
    client_await slow 1
    assert_contains "$(<"$WORK/slow/errored.tfstate")" '"gate"'
    assert_no_changes quick
}
