#!/usr/bin/env bats
# The steps of docs/guides/terragrunt.md, with the real Terragrunt.
# for-each: CLIENT=tofu,terraform

load ../support/e2e
load ../support/guide

@test "each unit gets its own state, and what can go wrong is as the guide says" {
    require_program terragrunt
    client_setup
    unset "${!TF_HTTP_@}" "${!TG_@}"
    export TG_TF_PATH=$CLIENT TG_NO_COLOR=true
    node_start
    guide_open guides/terragrunt.md
    guide_replace https://state.example.com "$URL"
    for step in 1 2 3 4 5 6 7; do
        guide_step "$step"
    done
    assert_all_steps_ran
    assert_equal "$(tfledger show prod/app | jq -r '.resources[0].instances[0].attributes.input.value')" \
        "$(tfledger show prod/network | jq -r .outputs.vpc_id.value)"

    TF_HTTP_PASSWORD=$(tfledger token create narrow --grant write:prod/app --grant outputs:prod/network) \
        run -1 terragrunt run --working-dir prod/app -- plan
    assert_contains "$output" 'There is no variable named "dependency"'
    assert_contains "$output" "invalid auth"

    mv prod/network prod/vpc
    run -2 terragrunt run --working-dir prod/vpc -- plan -detailed-exitcode
    sed "s|\${path_relative_to_include()}|prod/network|" root.hcl >>prod/vpc/terragrunt.hcl
    rm -r prod/vpc/.terragrunt-cache
    terragrunt run --working-dir prod/vpc -- plan -detailed-exitcode
}
