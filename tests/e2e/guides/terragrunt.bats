#!/usr/bin/env bats
# The steps of docs/guides/terragrunt.md, with the real Terragrunt.
# for-each: CLIENT=tofu,terraform
# shellcheck disable=SC2030,SC2031 # Each test exports its own variables.

load ../support/e2e
load ../support/guide
load ../support/repository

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
    assert_equal "$(tfledger show prod/app | jq -r '.resources[0].instances[0].attributes.input.value')" \
        "$(tfledger show prod/network | jq -r .outputs.vpc_id.value)"

    TF_HTTP_PASSWORD=$(tfledger token create narrow --grant write:prod/app --grant outputs:prod/network) \
        run -1 terragrunt run --working-dir prod/app -- plan
    assert_contains "$output" 'There is no variable named "dependency"'
    assert_contains "$output" "invalid auth"

    for step in 8 9 10; do
        guide_step "$step"
    done
    assert_contains "$output" "0 added, 0 changed, 0 destroyed"
    assert_all_steps_ran
    assert_json "$(tfledger consumers prod/network --json)" '[.consumers[].state]' '["prod/app"]'

    mv prod/network prod/vpc
    run -2 terragrunt run --working-dir prod/vpc -- plan -detailed-exitcode
    sed "s|\${path_relative_to_include()}|prod/network|" root.hcl >>prod/vpc/terragrunt.hcl
    rm -r prod/vpc/.terragrunt-cache
    terragrunt run --working-dir prod/vpc -- plan -detailed-exitcode
}

@test "the block gives each unit the stack of its own folder, also from the cache" {
    require_program terragrunt
    client_setup
    unset "${!TG_@}"
    export TG_TF_PATH=$CLIENT TG_NO_COLOR=true TG_NON_INTERACTIVE=true
    node_start
    repository_new "$WORK/repo" https://ci:remote-secret@github.com/acme/infra.git
    cd "$WORK/repo"
    guide_replace https://state.example.com "$URL"
    guide_open guides/terragrunt.md "Write the root file"
    guide_step 1
    sed -n "/^## Record each unit's stack/,/^\`\`\`\$/p" "$ROOT/docs/guides/terragrunt.md" | sed '1,/^locals {/d; $d' >block
    { sed '/^}/,$d' root.hcl && cat block && sed '1,/^}/d' root.hcl; } >merged
    mv merged root.hcl
    guide_open guides/terragrunt.md "Write the units"
    for step in 1 2 3 4; do
        guide_step "$step"
    done
    mkdir -p modules/app
    mv prod/app/main.tf modules/app
    echo 'terraform { source = "../../modules/app" }' >>prod/app/terragrunt.hcl
    newest() {
        tfledger history "$1" --json | jq -r '.versions[0] | [.lock.operation, .context.stack, .context.branch, .context.commit] | join(" ")'
    }

    terragrunt run --working-dir prod/network -- apply -auto-approve
    assert_equal "$(newest prod/network)" "OperationTypeApply github.com/acme/infra//prod/network main $(git rev-parse HEAD)"
    terragrunt run --working-dir prod/app -- plan -out=tfplan
    git remote set-url origin git@github.com:acme/infra.git
    git checkout -q --detach
    git commit -q --allow-empty -m second
    terragrunt run --working-dir prod/app -- apply tfplan
    assert_equal "$(newest prod/app)" "OperationTypeApply github.com/acme/infra//prod/app  $(git rev-parse HEAD)"
    mkdir prod/copy
    echo 'resource "terraform_data" "other" {}' >prod/copy/main.tf
    sed "/address = /s|\${path_relative_to_include()}|prod/network|" root.hcl >pasted.hcl
    sed s/root.hcl/pasted.hcl/ prod/network/terragrunt.hcl >prod/copy/terragrunt.hcl
    run -1 terragrunt run --working-dir prod/copy -- apply -auto-approve
    assert_lacks "$output" Destroying
    assert_contains "$(tfledger events prod/network --json)" "but this is the stack github.com/acme/infra//prod/copy"
    rm -r prod/copy
    terragrunt run --all -- destroy
    assert_contains "$(newest prod/app)" "destroy github.com/acme/infra//prod/app "
    assert_contains "$(newest prod/network)" "destroy github.com/acme/infra//prod/network "
    run -1 grep -rl remote-secret prod
}
