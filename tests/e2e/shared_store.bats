#!/usr/bin/env bats
# Real clients on two nodes that share a store, and reading that store with no node at all.
# for-each: CLIENT=tofu,terraform STORE=file,s3

load support/e2e

setup() {
    e2e_setup
    client_setup
}

@test "each of two nodes serves at once what a client wrote through the other" {
    node_start one
    stack_new one app
    node_start two
    stack_new two app

    apply one -var items=1
    run -0 apply two -var items=2
    assert_contains "$output" "1 added, 0 changed, 0 destroyed"
    run -0 apply one -var items=3
    assert_contains "$output" "1 added, 0 changed, 0 destroyed"
    assert_no_changes two -var items=3
}

@test "zstd -d on an object from the store gives the state back" {
    node_start
    stack_new app prod/app
    apply app
    key=$(printf 'states/prod%%2Fapp/versions/%010d.zst' "$(head_version prod/app)")
    api GET /state/prod/app >served.tfstate
    node_stop

    store_object "$key" >object.zst
    zstd -d object.zst -o app/terraform.tfstate
    cmp app/terraform.tfstate served.tfstate

    # The client accepts it as a local state.
    sed -i '/^terraform {/,/^}/d' app/main.tf
    rm -r app/.terraform
    assert_no_changes app
}
