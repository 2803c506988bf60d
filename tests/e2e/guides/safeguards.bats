#!/usr/bin/env bats
# for-each: CLIENT=tofu

load ../support/e2e
load ../support/guide
load ../support/repository

@test "the guide to safeguards works as written" {
    client_setup
    node_start
    repository_new "$WORK" https://github.com/acme/infra.git
    stack_new network prod/network
    stack_new web prod/network
    guide_open guides/safeguards.md
    guide_replace '-- terraform' "-- $CLIENT"
    cd network

    guide_step 1
    guide_step 2 1
    guide_step 3
    guide_step 4
    guide_step 5 1
    assert_json "$(api GET /v1/states/prod/network)" .resources 2
    guide_step 6
    guide_step 7
    assert_all_steps_ran
}
