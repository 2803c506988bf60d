#!/usr/bin/env bats
# States that OpenTofu encrypts before it sends them.
# for-each: CLIENT=tofu STORE=file,s3

load support/e2e
load support/cloud

@test "a rollback restores an encrypted state unchanged, and the next apply succeeds" {
    client_setup
    node_start
    mkdir app
    cp "$ROOT/tests/samples/tofu-1.11.5-encrypted.tf" app/encryption.tf
    stack_new app app
    apply app
    good=$(head_version app)
    tfledger show app >good.tfstate
    assert_json "$(<good.tfstate)" '[has("encrypted_data"), has("resources")]' '[true,false]'
    tf app destroy -auto-approve

    run -0 tfledger rollback app "$good" --yes
    assert_contains "$output" "plan"
    tfledger show app | cmp - good.tfstate
    assert_no_changes app

    run -0 apply app -var items=3
    assert_contains "$output" "1 added, 0 changed, 0 destroyed"
    assert_json "$(tfledger history app --json)" '.versions[0] | [.kind, .encrypted]' '["write",true]'
    assert_no_changes app -var items=3
}

@test "through a cloud block, the plain copies beside an encrypted state are dropped" {
    cloud_start
    mkdir app
    cp "$ROOT/tests/samples/tofu-1.11.5-encrypted.tf" app/encryption.tf
    echo 'output "word" { value = "plain-secret" }' >app/word.tf
    cloud_stack_new app cloud 'name = "app"'
    apply app
    assert_equal "$(tf app output -raw word)" plain-secret
    tfledger lock acme/app --reason refuse --yes
    run -1 apply app -lock=false -var items=3
    assert_json "$(tfledger refusals acme/app --json)" '.refusals[0].encrypted' true

    for key in versions/0000000001.zst events/0000000001.zst; do
        store_object "states/acme%2Fapp/$key" >object
        cat object
        zstd -dc object
    done >stored
    node_log >>stored
    grep -qa encrypted_data stored
    run -1 grep -aE 'plain-secret|item-0|json-state|eyJ3b3Jk' stored
}
