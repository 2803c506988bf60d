#!/usr/bin/env bats
# Rolling back many states on the page, in Chromium.

load ../e2e/support/e2e
load support/scenario

@test "the page previews a rollback of many states, reports one that moved, and finishes it" {
    node_start
    scenario rollback_many
    assert_json "$(tfledger locks --json)" '.locks | length' 0
    assert_json "$(tfledger history prod/a --json)" '.versions | map(.kind) | join(" ")' 'rollback write write'
    assert_json "$(tfledger history prod/b --json)" '.versions[0].from_version' 1
    assert_json "$(tfledger history prod/same --json)" '.versions | length' 1
}
