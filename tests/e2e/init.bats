#!/usr/bin/env bats
# `tfledger init`.

load support/e2e

@test "init sets a store and a token up for a server without --create, and keeps both" {
    local before
    unset TFLEDGER_ADMIN_TOKEN TFLEDGER_TOKEN
    run -0 tfledger init --store file:data/store --token-file data/token
    assert_contains "$output" "data/token"
    assert_lacks "$output" "$(<data/token)"
    before=$(cat data/token data/store/tfledger.json)
    tfledger init --store file:data/store --token-file data/token
    assert_equal "$(cat data/token data/store/tfledger.json)" "$before"

    node_launch main serve --store file:data/store --token-file data/token
    tfledger list --token-file data/token
}
