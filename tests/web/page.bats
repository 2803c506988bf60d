#!/usr/bin/env bats
# The page, in Chromium. Each scenario is a script beside this file, and gets a server of its own.
# builds: tests/backend/auth/oidc/login_tool

load ../e2e/support/e2e
load ../e2e/support/provider
load support/scenario

@test "an accidental destroy is found on the chart and rolled back, and the next plan is empty" {
    client_setup
    node_start
    stack_new app prod/app
    apply app -var items=6
    tf app destroy -auto-approve
    scenario recover
    assert_no_changes app -var items=6
}

@test "each action shows what it changes, takes a reason, and notices a moved head" {
    node_start
    scenario actions
}

@test "a state shows its stack and its protection, and a pattern's freeze is ended" {
    node_start
    assert_equal "$(post_state prod/db 1)" 200
    tfledger bind prod/db --stack github.com/acme/infra//db --yes
    tfledger protect 'prod/*' --yes
    tfledger lock 'prod/*' --reason failover --yes
    scenario safeguards
}

@test "a refusal is merged and an operation reverted, with their conflicts decided in the dialog" {
    node_start
    scenario merge
}

@test "an audit token sees no value and no action, and other roles only their own" {
    node_start
    scenario roles
}

@test "in every view markup stays text, axe finds no serious fault, and a phone needs no panning" {
    node_start
    scenario views
}

@test "10,000 states, versions, resources or changes come a page at a time" {
    node_start
    scenario scale
}

@test "a provider signs in, with the grants of a group, and returns to the link" {
    provider_start http
    node_start main --config oidc.ini
    scenario provider
}

@test "a link keeps what its sender saw, and the list of states and the chart show what is so" {
    node_start
    scenario links
}

@test "deletes, pins and purges show what they do first, and a search finds who removed a resource" {
    node_start
    scenario removal
}
