#!/usr/bin/env bats
# A workspace's settings and runs on the page. A script stands in for the agent.

load ../e2e/support/e2e
load support/scenario

@test "without runs, a workspace has its cloud block and its tags, and nothing of runs shows" {
    node_start
    scenario settings
}

@test "settings and variables are edited, and only by an admin" {
    tfledger key new keys
    node_start main --runs --key-file keys
    RUNS=on scenario settings
}

@test "a run is followed, confirmed, discarded, started and canceled, as far as each role may" {
    node_start main --runs
    scenario run_views
}

@test "an action fails if what was on screen has changed, and a mistyped name is pointed out" {
    tfledger key new keys
    node_start main --runs --key-file keys
    scenario stale
}
