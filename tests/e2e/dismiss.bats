#!/usr/bin/env bats
# Deciding that a refused write is not wanted.

load support/e2e

@test "dismiss names what only the refusal tracks, and the metrics count it until then" {
    node_start
    api POST /state/app --data-binary "@$ROOT/tests/samples/terraform-1.15.5-plain.tfstate"
    status_of POST /state/app --data-binary "@$ROOT/tests/samples/tofu-1.11.5-rich.tfstate"
    node_stop
    node_start
    counts_one() { api GET /metrics | grep -qx 'tfledger_waiting_refusals 1'; }
    eventually counts_one
    run -0 tfledger dismiss app 1 --yes
    assert_contains "$output" "only the refusal tracks these objects"
    run -1 tfledger dismiss app 1 --yes
    assert_contains "$output" "is decided already"
}
