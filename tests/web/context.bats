#!/usr/bin/env bats
# Contexts on the page, in Chromium.

load ../e2e/support/e2e
load ../e2e/support/issuer
load support/scenario

teardown() {
    issuer_end
    e2e_teardown
}

@test "the page leads from a version to its commit and its job, and filters by them" {
    issuer_start
    printf '%s\n' "[issuer ci]" "url = $ISSUER" "ca_file = $WORK/tls.crt" "audience = tfledger" \
        "[rule app]" "issuer = ci" "claim.project_path = acme/infra" "grant = write:prod/app" >"$WORK/ci.ini"
    node_start main --config "$WORK/ci.ini"
    jwt=$(issuer_ask 'jwt?project_path=acme/infra&sha=5161ed0&pipeline_id=9&job_id=42&user_login=ann' | jq -r .value)
    scenario context "$jwt" "$ISSUER"
}
