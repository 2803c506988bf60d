#!/usr/bin/env bats
# Workspaces arrive with their settings: from HCP Terraform, an export, and another store.
# builds: tests/migrate/sources/hcp_tool

load support/e2e
load support/cloud

# Sets $HCP. Its workspace `app` has the states hcp/2 and hcp/4.
hcp_start() {
    local url
    mkdir hcp
    state_json 2 >hcp/2
    state_json 4 >hcp/4
    coproc "$ROOT/build/$FLAVOUR/tests/migrate/sources/hcp_tool" "$WORK/hcp" 3>&-
    read -r url <&"${COPROC[0]}"
    HCP=hcp+$url/acme
    export TFE_TOKEN=s3cret
}

# Without the revision and the number of the values' entry, which differ from one store to another.
settings() {
    local shown
    shown=$(tfledger workspace show "$1" --json) && jq 'del(.revision, .variables_at)' <<<"$shown"
}

@test "a team leaves HCP Terraform, and changes only the hostname" {
    hcp_start
    cloud_start main --runs
    # A second server stands in for HCP towards the client, so that the stack has been in use.
    node_launch before serve --store "file:$WORK/before" --create --tls-cert server.crt --tls-key server.key
    new_host=$CLOUD_HOST CLOUD_HOST=${URL#https://}
    cloud_use_token "$TFLEDGER_TOKEN"
    tfledger workspace set acme/app --tags web --project shop
    cloud_stack_write app cloud 'tags = ["web"]' 'project = "shop"'
    tf app init
    apply app
    api GET /state/acme/app | jq '.serial = 4' >hcp/4
    jq '.serial = 2' hcp/4 >hcp/2
    node_stop before
    node_use main
    old_host=$CLOUD_HOST CLOUD_HOST=$new_host
    cloud_use_token "$TFLEDGER_TOKEN"

    run -0 tfledger migrate "$HCP" --dry-run
    assert_contains "$output" "tags web eu env=prod team=; project shop; directory envs/prod"
    assert_contains "$output" "--sensitive --var db_password@- acme/app"
    assert_json "$(tfledger workspace list --json)" .workspaces '[]'

    run -0 tfledger migrate "$HCP" --yes
    assert_contains "$output" "--sensitive --env API_KEY@- acme/app"
    assert_contains "$output" "the variable set aws is left out"
    assert_contains "$output" "acme/new: the token may not read its variables"
    assert_contains "$output" "hostname = \"$CLOUD_HOST\""
    assert_lacks "$output" 'backend "http"'
    assert_json "$(settings acme/app)" '[.mode, .working_directory, (.variables[] | .key, .hcl, .value)]' \
        '["local","envs/prod","zones",true,"[1]","EMPTY",false,""]'
    assert_json "$(settings acme/new)" '[.own_mode, .tag_bindings]' '["local",{"env":"dev"}]'
    heads=$(tfledger checkpoint | grep -Ev '^(#|end |system/access )')
    tfledger migrate "$HCP" --yes
    assert_equal "$(tfledger checkpoint | grep -Ev '^(#|end |system/access )')" "$heads"

    sed -i "s/$old_host/$CLOUD_HOST/" app/main.tf
    rm app/.terraform/terraform.tfstate
    tf app init
    assert_equal "$(tf app workspace list | xargs)" "* app new"
    assert_no_changes app
    apply app -var items=3
    assert_json "$(tfledger history acme/app --json)" '[.versions[].kind]' '["write","import","import"]'
    require_program terraform
    cloud_stack_write keyed cloud 'tags = { env = "prod" }'
    CLIENT=terraform tf keyed init
    assert_equal "$(CLIENT=terraform tf keyed workspace list | xargs)" "* app"

    tfledger workspace set acme/app --project mine --remove-var zones
    assert_json "$(tfledger migrate "$HCP" --yes --json)" '.states[0] | [.result, .settings.kept]' \
        '["moved_on",["project","terraform.zones"]]'
    assert_json "$(settings acme/app)" '[.project, .variables[].key]' '["mine","EMPTY"]'
}

@test "names from HCP Terraform follow a prefix, a mapping, or an earlier run" {
    names() {
        tfledger migrate "$HCP" --json "$@" | jq -r '[.states[].name] | join(" ")'
    }
    hcp_start
    node_start
    assert_equal "$(names --dry-run --prefix acme)" "acme/app acme/new"
    assert_equal "$(names --dry-run --map acme/=corp/ --map app=x/y)" "corp/new x/y"
    run -0 tfledger migrate "$HCP" --prefix '' --yes
    assert_contains "$output" "the name is not ORGANIZATION/WORKSPACE"
    assert_equal "$(names --yes)" "app acme/new"

    # Neither an unrelated state nor a deleted one gets the settings.
    assert_equal "$(post_state taken/app 1 other)" 200
    run -1 tfledger migrate "$HCP" --prefix taken --yes
    assert_json "$(settings taken/app)" .tags '[]'
    tfledger migrate "$HCP" --prefix gone --yes
    api DELETE /api/v2/organizations/gone/workspaces/app
    tfledger migrate "$HCP" --prefix gone --yes
    run -1 settings gone/app
}

@test "settings come back from an export, and from a store under new names" {
    tfledger key new keys
    node_start main --runs --key-file keys
    assert_equal "$(post_state acme/app 1)" 200
    tfledger workspace set acme/app --mode remote --separate-approver on --reads acme/net \
        --tags web,env=prod --project shop --binary tofu --var region=eu
    tfledger workspace set acme/new --tags web
    expected=$(settings acme/app)
    tfledger workspace set acme/app --sensitive --env TOKEN=hush
    node_stop
    tfledger export out --store "$STORE_URL" --key-file keys

    node_launch other serve --store "file:$WORK/other" --create
    run -1 tfledger migrate out --yes
    assert_contains "$output" "Start it with --runs"
    node_stop other
    node_launch other serve --store "file:$WORK/other" --runs
    run -0 tfledger migrate out --yes
    assert_contains "$output" "--sensitive --env TOKEN@- acme/app"
    assert_equal "$(settings acme/app)" "$expected"
    assert_json "$(settings acme/new)" .tags '["web"]'

    run -0 tfledger migrate "$STORE_URL" --key-file keys --map acme/=corp/ --yes --json
    assert_lacks "$output" hush
    assert_contains "$output" "it has the old names"
    assert_contains "$output" env.TOKEN
    assert_equal "$(settings corp/app | jq -c .)" "$(jq -c '.name = "corp/app" | .reads = []' <<<"$expected")"
    assert_json "$(settings corp/new)" .tags '["web"]'

    truncate -s 20 out/workspaces/acme%2Fnew
    run -1 tfledger migrate out --yes
    assert_contains "$output" "does not hold the settings of acme/new"
}
