#!/usr/bin/env bats
# Renaming a state on the page, in Chromium.

load ../e2e/support/e2e
load support/scenario

@test "the page renames a state, and the old name leads to the new one" {
    node_start
    tfledger token create ci --grant 'write:old/*'
    scenario rename
}
