#!/usr/bin/env bats
# A workspace's lock and state, through `cloud {}` and `backend "remote"`.
# for-each: CLIENT=tofu,terraform BLOCK=cloud,remote

load support/e2e
load support/cloud

versions() {
    tfledger history acme/prod --json
}

@test "a local state migrates in, is destroyed by mistake, and is rolled back" {
    cloud_start
    stack_write app 'backend "local"'
    tf app init
    apply app
    ids=$(tf app output -json ids)

    cloud_use_token "$(tfledger token create ci --grant 'write:acme/*')"
    cloud_stack_write app "$BLOCK" 'name = "prod"'
    if [[ $BLOCK == cloud ]]; then
        TF_INPUT=1 tf app init <<<yes
    else
        tf app init -migrate-state -force-copy
    fi
    good=$(head_version acme/prod)
    tf app destroy -auto-approve
    assert_json "$(versions)" '[.versions[] | [.kind, .actor, .resources]]' '[["write","ci",0],["write","ci",2]]'

    tfledger rollback acme/prod "$good" --yes
    assert_no_changes app
    assert_equal "$(tf app output -json ids)" "$ids"
}

@test "locks hold across both doors, and an apply whose lock was forced is kept" {
    cloud_start
    cloud_stack_new app "$BLOCK" 'name = "prod"'
    stack_new old acme/prod
    stack_add_gate old
    client_start old apply -auto-approve
    gate_await
    run -1 tf app plan
    assert_contains "$output" "Error acquiring the state lock"

    stack_add_gate app
    client_start app plan -lock-timeout=90s -detailed-exitcode
    eventually lock_was_refused_twice
    gate_open
    client_await old 0
    client_await app 0

    rm "$WORK/open" "$WORK/reached"
    client_start app apply -auto-approve -replace terraform_data.gate -var items=3
    gate_await
    run -1 tf old plan
    assert_contains "$output" "Error acquiring the state lock"
    tf app force-unlock -force acme/prod
    gate_open
    client_await app 1
    said=$(tr -s '\n ' ' ' <"$WORK/app.out")
    assert_contains "$said" "admin took the lock of admin away"
    assert_contains "$said" "tfledger adopt acme/prod"

    tfledger adopt acme/prod "$(tfledger refusals acme/prod --json | jq '.refusals[0].id')" --yes
    assert_no_changes app -var items=3
}

lock_was_refused_twice() {
    (($(node_log | grep 'actions/lock' | grep -c 409) >= 2))
}

@test "a first apply that lost its lock to a job with the same token fails, and saves its work" {
    cloud_start
    cloud_stack_new app "$BLOCK" 'name = "prod"'
    cp -a app twin
    stack_add_gate app
    client_start app apply -auto-approve
    gate_await
    tfledger unlock acme/prod --yes
    apply twin -var items=1

    # It now reads the other's state, and uploads that in place of its own.
    gate_open
    client_await app 1
    assert_json "$(<app/errored.tfstate)" '[.resources[].instances[]] | length' 3
}

@test "an apply whose lock was forced neither uses nor releases the next lock of its token" {
    cloud_start
    post_state acme/prod 5 first
    cloud_stack_new app "$BLOCK" 'name = "prod"'
    cp -a app twin
    stack_add_gate app
    WORK=$WORK/twin stack_add_gate .
    client_start app apply -auto-approve
    gate_await
    tfledger unlock acme/prod --yes
    client_start twin apply -auto-approve -var items=1
    WORK=$WORK/twin gate_await

    gate_open
    client_await app 1
    WORK=$WORK/twin gate_open
    client_await twin 0
    assert_json "$(versions)" '.versions[0] | [.resources, .unlocked]' '[2,null]'
    assert_json "$(tfledger refusals acme/prod --json)" '.refusals[0] | [.error, .resources]' '["locked",3]'
}

@test "a refusal says why in the terminal, and a forced push is an admin's adopt" {
    cloud_start
    post_state acme/prod 5 first
    cloud_stack_new app "$BLOCK" 'name = "prod"'
    state_json 1 second >other.tfstate

    cloud_use_token "$(tfledger token create ci --grant 'write:acme/*')"
    run -1 tf app state push -force "$WORK/other.tfstate"
    said=$(tr -s '\n ' ' ' <<<"$output")
    assert_contains "$said" "so it is another stack's state"
    assert_contains "$said" "tfledger unlock acme/prod"
    tfledger unlock acme/prod --yes

    # A cloud block does not pass -force on.
    cloud_use_token "$TFLEDGER_TOKEN"
    if [[ $BLOCK == cloud ]]; then
        tfledger adopt acme/prod 1 --yes
    else
        tf app state push -force "$WORK/other.tfstate"
    fi
    assert_json "$(versions)" '.versions[0] | [.kind, .lineage, .serial]' '["adopt","second",6]'
}

@test "the role outputs reads outputs, and cannot plan from a state without resources" {
    cloud_start
    cloud_stack_new app "$BLOCK" 'name = "prod"'
    apply app
    ids=$(tf app output -json ids)

    cloud_use_token "$(tfledger token create reader --grant outputs:acme/prod)"
    mkdir user
    cat >user/main.tf <<END
data "terraform_remote_state" "app" {
  backend = "remote"
  config  = { hostname = "$CLOUD_HOST", organization = "acme", workspaces = { name = "prod" } }
}
output "ids" { value = data.terraform_remote_state.app.outputs.ids }
END
    apply user
    assert_equal "$(tf user output -json ids)" "$ids"
    assert_equal "$(tf app output -json ids)" "$ids"
    run -1 apply app -lock=false
    assert_contains "$output" this_token_may_not_read_resources
    assert_lacks "$output" Creating
}
