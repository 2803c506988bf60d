#!/usr/bin/env bats
# The steps of README.md and docs/guides/getting-started.md, as a newcomer without settings takes them.
# for-each: CLIENT=tofu,terraform

load ../support/e2e
load ../support/guide

setup() {
    e2e_setup
    client_setup
    unset "${!TFLEDGER_@}" "${!TF_HTTP_@}" TF_INPUT
    export GUIDE_ANSWER=yes
    guide_replace /path/to/tfledger/build "$ROOT/build/$FLAVOUR"
}

# make_run.bats runs `make run` itself, which builds the release program and takes longer.
serve_as_step_1_does() {
    assert_equal "$(guide_text 1)" "make run"
    node_launch main serve
}

@test "the README connects a folder, and undoes a state rm" {
    guide_open ../README.md
    serve_as_step_1_does
    echo 'resource "terraform_data" "db" {}' >main.tf
    guide_step 2
    "$CLIENT" state rm terraform_data.db
    guide_step 3
    guide_step 4
    assert_all_steps_ran
}

@test "getting started leads from an empty folder to an undone mistake" {
    guide_open guides/getting-started.md
    serve_as_step_1_does
    for step in 2 3 4 5 6 7; do
        guide_step "$step"
    done
    assert_all_steps_ran

    run -1 env -u TF_HTTP_PASSWORD "$CLIENT" plan
    assert_contains "$output" "HTTP remote state endpoint requires auth"
}
