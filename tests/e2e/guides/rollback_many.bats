#!/usr/bin/env bats
# Follows the section of docs/guides/recovery.md about many states.
# for-each: CLIENT=tofu,terraform

load ../support/e2e
load ../support/guide

# One folder serves every state, since the address comes from the environment.
use_state() {
    export TF_HTTP_ADDRESS=$URL/state/prod/$1
    export TF_HTTP_LOCK_ADDRESS=$TF_HTTP_ADDRESS TF_HTTP_UNLOCK_ADDRESS=$TF_HTTP_ADDRESS
}

@test "nine states that a pipeline damaged are rolled back at once, and plan no changes" {
    local nine=(app cache db dns iam logs mail net queue) name ci ann at undo
    client_setup
    node_start
    ci=$(tfledger token create ci --grant 'write:prod/*' --yes --json | jq -r .secret)
    ann=$(tfledger token create ann --grant 'write:prod/*' --yes --json | jq -r .secret)
    stack_write app 'backend "http"'
    use_state app
    tf app init
    for name in "${nine[@]}" web same; do
        use_state "$name"
        apply app
    done
    at=$(tfledger history prod/same --json | jq -r '.versions[0].time')
    for name in "${nine[@]}" web; do
        use_state "$name"
        TF_HTTP_USERNAME='job=https%3A//ci.example.com/jobs/4711' TF_HTTP_PASSWORD=$ci \
            tf app state rm terraform_data.item
    done
    TF_HTTP_PASSWORD=$ann apply app -var items=1
    use_state same
    tf app plan -var items=3 -out saved

    run -1 tfledger rollback 'prod/*' --at "$at" --actor cj --yes
    assert_contains "$output" 'Did you mean ci?'
    run -1 tfledger rollback 'prd/*' --at "$at" --yes
    assert_contains "$output" 'Did you mean prod/?'
    run -0 tfledger rollback prod/same --at "$at" --yes
    assert_contains "$output" 'nothing to roll back'
    run -0 tfledger rollback 'prod/*' --at "$at" --dry-run
    assert_contains "$output" '10 to roll back, 1 unchanged'
    assert_contains "$output" '1 object of the current version would no longer be tracked'

    guide_open guides/recovery.md 'Many damaged states'
    guide_replace '2027-01-12 09:30' "$at"
    guide_step 1
    undo=$(sed -n 's/^To undo that, run: //p' <<<"$output")
    assert_all_steps_ran
    tf app apply saved
    for name in "${nine[@]}"; do
        use_state "$name"
        assert_no_changes app
    done

    run -0 tfledger rollback 'prod/*' --at "$at" --job 4711 --yes
    assert_contains "$output" '0 to roll back, 10 unchanged, 1 left alone'
    # The admin's other work since then is the saved plan.
    run -0 eval "$undo --yes"
    assert_contains "$output" 'Rolled back 10 states'
    assert_json "$(tfledger show prod/db)" '.resources | length' 0
}
