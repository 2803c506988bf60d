#!/usr/bin/env bats
# `tfledger delete`, for one state and for the empty ones of a pattern.

load support/e2e

# put NAME SERIAL [INSTANCES]
put() {
    api POST "/state/$1" --data-binary "{\"version\":4,\"serial\":$2,\"lineage\":\"l\",\"resources\":
        [{\"mode\":\"managed\",\"type\":\"t\",\"name\":\"n\",\"instances\":[${3:-}]}]}" >/dev/null
}

@test "a cleanup deletes only what is still empty after its question, and says what it skipped" {
    node_start
    for name in preview/{1,2,3,locked} prod/empty; do
        put "$name" 1
    done
    put preview/used 1 '{}'
    run -1 tfledger delete preview/used --yes
    assert_contains "$output" 'still has 1 resource'
    assert_contains "$output" --force
    admin=$TFLEDGER_TOKEN
    TFLEDGER_TOKEN=$(tfledger token create ci --grant 'write:preview/*' --yes --json | jq -r .secret)
    run -1 tfledger delete preview/used --force --yes
    run -2 tfledger delete 'preview/*' --yes
    assert_contains "$output" --empty
    run -1 tfledger delete 'previwe/*' --empty --yes
    assert_contains "$output" preview/
    run -0 tfledger delete 'preview/*' --empty --older-than 7d --yes
    assert_contains "$output" 'preview/1 has changed within the last 7d'
    tfledger delete preview/3 --yes

    # One state gets a resource and one a lock while the question waits.
    answer_late() {
        eventually grep -q 'Go ahead' asked
        put preview/2 2 '{}'
        api LOCK /state/preview/locked --data-binary "$(lock_json late)" >/dev/null
        echo y
    }
    # shellcheck disable=SC2094 # The answer waits for the question.
    report=$(answer_late | tfledger delete 'preview/*' --empty --older-than 1ms --json 2>asked)
    assert_contains "$(<asked)" '  preview/2'
    assert_json "$report" '[.deleted[].name]' '["preview/1"]'
    assert_json "$report" '[.skipped[].name]' '["preview/2","preview/locked","preview/used"]'

    TFLEDGER_TOKEN=$admin
    tfledger delete preview/used --force --yes
    assert_json "$(tfledger list --json)" '[.states[].name]' '["preview/2","preview/locked","prod/empty"]'
}
