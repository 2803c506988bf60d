#!/usr/bin/env bats
# for-each: CLIENT=tofu,terraform

load support/e2e
load support/runs

run_is_planned() {
    [[ $(tfledger run show acme/app "$1" --json | jq -r .status) == planned ]]
}

@test "a destroy in a protected workspace stops until it is allowed" {
    runs_start
    agent_start
    cloud_stack_new app cloud 'name = "app"'
    tfledger protect 'acme/*' --yes
    apply app

    run -1 tf app destroy -auto-approve
    assert_contains "$(tr -s ' \n' ' ' <<<"$output")" "acme/app is protected against a destroy"
    tfledger run start acme/app --destroy --last-applied --yes
    eventually run_is_planned 2
    run -1 tfledger run confirm acme/app 2 --yes
    assert_contains "$output" --allow-destroy
    assert_json "$(api GET /v1/states/acme/app)" .resources 2
    tfledger run confirm acme/app 2 --yes --allow-destroy
    tfledger run show acme/app 2 --follow
    assert_json "$(api GET /v1/states/acme/app)" .resources 0
}
