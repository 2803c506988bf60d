#!/usr/bin/env bats
# The steps of docs/guides/ci.md. GitHub and GitLab cannot run here, so the tests take the scripts and
# variables out of the pipelines' files, and a loopback issuer signs the claims that the platforms would.

load ../support/e2e
load ../support/guide
load ../support/issuer

setup() {
    e2e_setup
    client_setup
    unset "${!TF_HTTP_@}"
    guide_replace 'terraform ' "$CLIENT "
}

teardown() {
    issuer_end
    e2e_teardown
}

# checkout NAME: the repository, in the folder `job`.
checkout() {
    mkdir "$WORK/job"
    cd "$WORK/job" || return
    tfledger backend "$1" >backend.tf
    echo 'resource "terraform_data" "db" {}' >main.tf
}

# platform_start HEADING ISSUER NAME: a node with that section's settings, and a checkout with its pipeline.
platform_start() {
    issuer_start
    guide_replace "url = $2" "url = $ISSUER"$'\n'"ca_file = $WORK/tls.crt"
    guide_open guides/ci.md "$1"
    guide_step 1
    node_start main --config tfledger.ini
    checkout "$3"
    guide_step 2
    assert_all_steps_ran
}

assert_applied_by() {
    assert_json "$(tfledger history "$1" --json)" '[.versions[].actor]' "[\"$2\"]"
}

# github_job OWNER_ID BRANCH
github_job() {
    sed '1,/- run: |/d' .github/workflows/apply.yml >job.bash
    CURL_CA_BUNDLE=$WORK/tls.crt ACTIONS_ID_TOKEN_REQUEST_TOKEN=unused \
        ACTIONS_ID_TOKEN_REQUEST_URL="$ISSUER/jwt?repository_owner_id=$1&ref=refs/heads/$2" bash -e job.bash
}

# gitlab_job BRANCH PROTECTED
gitlab_job() {
    local variable audience jwt
    sed '1,/script:/d; s/^ *- //' .gitlab-ci.yml >job.bash
    variable=$(sed -n '/id_tokens:/{n; s/[ :]//gp}' .gitlab-ci.yml)
    audience=$(sed -n 's/^ *aud: //p' .gitlab-ci.yml)
    jwt=$(issuer_ask "jwt?audience=$audience&project_id=7654321&ref_type=branch&ref=$1&ref_protected=$2")
    env "$variable=$(jq -r .value <<<"$jwt")" "$(sed -n '/variables:/{n; s/ //g; s/:/=/p}' .gitlab-ci.yml)" \
        "CI_COMMIT_BRANCH=$1" bash -e job.bash
}

@test "a pipeline applies with a token" {
    node_start
    checkout prod/app
    guide_open guides/ci.md "With a token"
    guide_step 1
    TF_HTTP_PASSWORD=$(grep '^tfl_' <<<"$output") guide_step 2
    assert_all_steps_ran
    assert_applied_by prod/app app-pipeline

    guide_replace https://state.example.com "$URL"
    guide_open guides/ci.md "Free the lock of a killed job"
    guide_step 1
    assert_all_steps_ran
}

@test "GitHub's workflow applies only from the organization's main branch" {
    platform_start "GitHub Actions" https://token.actions.githubusercontent.com prod/app
    run -1 github_job 999 main
    assert_contains "$output" "HTTP remote state endpoint requires auth"
    assert_contains "$(node_log | grep status=401)" rule
    run -1 github_job 1234567 feature
    github_job 1234567 main
    assert_applied_by prod/app oidc:github:repo:acme/app
}

@test "GitLab's job plans on every branch, and applies only on the protected main" {
    platform_start "GitLab CI" https://gitlab.com staging/app
    run -0 gitlab_job feature false
    assert_contains "$output" "1 to add"
    run -1 gitlab_job main false
    assert_contains "$output" "HTTP remote state endpoint invalid auth"
    gitlab_job main true
    assert_applied_by staging/app oidc:gitlab:repo:acme/app
}
