#!/usr/bin/env bats
# A real client's everyday commands.
# for-each: CLIENT=tofu,terraform STORE=file,s3

load support/e2e

setup() {
    e2e_setup
    client_setup
    node_start
}

@test "init, plan, apply and destroy keep a history, which outlasts the server" {
    stack_new app prod/app
    run -2 tf app plan -detailed-exitcode -out=saved
    assert_contains "$output" "2 to add"
    assert_equal "$(status_of GET /state/prod/app)" 404

    tf app apply saved
    applied=$(head_version prod/app)
    ids=$(tf app output -json ids)
    run -0 tfledger history prod/app --json
    assert_json "$output" '.versions[0] | [.kind, .resources, .lock.operation]' \
        '["write",2,"OperationTypeApply"]'

    node_kill
    node_start
    assert_no_changes app

    tf app destroy -auto-approve
    assert_json "$(api GET /state/prod/app)" .resources '[]'
    assert_json "$(tfledger show prod/app "$applied")" .outputs.ids.value "$(jq -c . <<<"$ids")"
    assert_json "$(tfledger locks --json)" .locks '[]'
}

@test "import and state mv write under their own locks" {
    stack_new app app
    tf app import 'terraform_data.item[0]' made-by-hand
    assert_json "$(tfledger show app)" '.resources[0].instances[0].attributes.id' made-by-hand

    tf app state mv 'terraform_data.item[0]' terraform_data.renamed
    assert_equal "$(tf app state list)" terraform_data.renamed
    assert_json "$(tfledger history app --json)" '[.versions[].lock.operation]' \
        '["state-mv","OperationTypeInvalid"]'
}

@test "terraform_remote_state reads the state, or its outputs alone" {
    stack_new network prod/network
    apply network
    mkdir reader
    cat >reader/main.tf <<END
data "terraform_remote_state" "network" {
  for_each = toset(["state", "outputs"])
  backend  = "http"
  config   = { address = "$URL/\${each.key}/prod/network" }
}

output "read" {
  value = { for route, state in data.terraform_remote_state.network : route => state.outputs.ids }
}
END
    apply reader

    ids=$(tf network output -json ids | jq -c .)
    assert_json "$ids" length 2
    assert_json "$(tf reader output -json read)" '[.state, .outputs]' "[$ids,$ids]"
}

@test "the lines that env prints are all that an empty backend block needs" {
    mkdir app
    printf 'terraform {\n  backend "http" {}\n}\nresource "terraform_data" "one" {}\n' >app/main.tf
    unset TF_HTTP_USERNAME TF_HTTP_PASSWORD
    eval "$(tfledger env 'team a/app')"

    tf app init
    apply app
    assert_json "$(tfledger history 'team a/app' --json)" \
        '.versions[0] | [.resources, .lock.operation]' '[1,"OperationTypeApply"]'
}

@test "two folders keep their own states, whichever state the shell last named" {
    unset TF_HTTP_USERNAME TF_HTTP_PASSWORD
    for stack in web db; do
        mkdir $stack
        echo "resource \"terraform_data\" \"$stack\" {}" >$stack/main.tf
        tfledger backend "demo/$stack" >$stack/backend.tf
        eval "$(tfledger env)"
        tf $stack init
        apply $stack
    done
    assert_lacks "$(<web/backend.tf)" "$TFLEDGER_TOKEN"
    tf web fmt -check

    # Each of the block's three addresses wins over its variable.
    eval "$(tfledger env demo/db)"
    tfledger lock demo/db --reason 'to stop a client that locks it' --yes
    apply web -replace terraform_data.web
    assert_json "$(tfledger history demo/web --json)" '.versions[0].lock.operation' OperationTypeApply
    assert_json "$(tfledger locks --json)" '.locks | map(.name)' '["demo/db"]'
    assert_equal "$(tf db state list)" terraform_data.db

    # Without a name, env leaves no address for an empty block to follow.
    eval "$(tfledger env)"
    echo 'terraform {
      backend "http" {}
    }' >web/backend.tf
    run -1 tf web init -reconfigure
    assert_contains "$output" address
}
