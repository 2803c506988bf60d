#!/usr/bin/env bats
# Finding, creating and deleting workspaces with the real clients.
# for-each: CLIENT=tofu,terraform

load support/e2e
load support/cloud

setup() {
    e2e_setup
    cloud_start
}

# The names that `workspace list` prints for a stack, on one line.
workspaces_of() {
    tf "$1" workspace list | tr -d '*' | xargs
}

# apply_in_three STACK PREFIX: with 1, 2 and 3 resources, in a stack that has selected `dev`.
apply_in_three() {
    apply "$1" -var items=1
    tf "$1" workspace new qa
    apply "$1" -var items=2
    tf "$1" workspace new prod
    apply "$1" -var items=3
    assert_equal "$(workspaces_of "$1")" "dev prod qa"
    assert_json "$(tfledger list "acme/$2" --json)" '[.states[] | .name, .resources]' \
        "[\"acme/$2dev\",1,\"acme/$2prod\",3,\"acme/$2qa\",2]"
    tf "$1" workspace select qa
    assert_no_changes "$1" -var items=2
}

# init_first STACK: answers the question for the name of its first workspace.
init_first() {
    TF_INPUT=1 tf "$1" init <<<dev
}

@test "a cloud block keeps three workspaces by tags and project, and deletes one" {
    tfledger workspace set acme/other --tags web --yes
    cloud_stack_write app cloud 'tags = ["web", "eu"]' 'project = "shop"'
    init_first app
    apply_in_three app ""
    assert_json "$(api GET /v1/states/acme/qa/-/workspace)" '[.project, (.tags | sort)]' \
        '["shop",["eu","web"]]'

    run -1 tf app workspace delete prod
    tf app workspace delete -force prod
    assert_equal "$(workspaces_of app)" "dev qa"
    assert_json "$(tfledger history acme/prod --json)" '.versions[0].kind' delete
    assert_json "$(api GET /v1/locks)" .locks '[]'
}

@test "the remote backend keeps three workspaces by prefix, and deletes one" {
    post_state acme/old-net-1 1
    cloud_stack_write app remote 'prefix = "net-"'
    run -1 tf app init
    assert_contains "$output" "No existing workspaces"
    tf app workspace new dev
    tf app init
    apply_in_three app net-
    tf app workspace delete -force prod
    assert_equal "$(workspaces_of app)" "dev qa"
}

@test "a token for acme/dev-* neither lists nor reads acme/prod, and deletes only its own mistake" {
    local name
    for name in prod dev-1; do
        post_state "acme/$name" 1
        tfledger workspace set "acme/$name" --tags web --yes
    done
    cloud_use_token "$(tfledger token create ci --grant 'write:acme/dev-*' --grant 'read:acme/net*')"
    cloud_stack_new app cloud 'tags = ["web"]'
    assert_equal "$(workspaces_of app)" dev-1
    TF_WORKSPACE=prod run -1 tf app state pull
    assert_lacks "$output" lineage
    cloud_stack_write prod cloud 'name = "prod"'
    run -1 tf prod init
    assert_contains "$output" "may not do this"

    tf app workspace new dev-typo
    run -1 tf app workspace delete dev-1
    assert_contains "$output" "somebody else created it"
    tf app workspace select dev-1
    tf app workspace delete dev-typo

    cat >app/read.tf <<END
data "terraform_remote_state" "net" {
  backend = "remote"
  config  = { hostname = "$CLOUD_HOST", organization = "acme", workspaces = { name = "netwrok" } }
}
END
    run -1 tf app plan
    assert_contains "$output" spelling
    assert_json "$(api GET /v1/workspaces)" '[.workspaces[].name]' '["acme/dev-1","acme/prod"]'
}

@test "a stack moves from the http backend by its block alone" {
    stack_new app acme/app
    apply app
    rm -r app/.terraform
    cloud_stack_new app cloud 'name = "app"'
    assert_no_changes app
    assert_equal "$(head_version acme/app)" 1
}

@test "only Terraform finds workspaces by tags with values" {
    tfledger workspace set acme/other --tags env=prod --yes
    post_state acme/old 1
    cloud_stack_write app cloud 'tags = { env = "dev" }'
    if [[ $CLIENT == tofu ]]; then
        run -1 tf app init
        assert_contains "$output" "set of string required"
        return
    fi
    init_first app
    tf app workspace new old
    assert_equal "$(workspaces_of app)" "dev old"
}
