#!/usr/bin/env bats
# Moving a resource to another state on the page, in Chromium.

load ../e2e/support/e2e
load support/scenario

@test "the page moves a resource, follows its history across, and moves it back" {
    node_start
    scenario move
}
