#!/usr/bin/env bats
# A bucket that is put back in time under running nodes.
# for-each: CLIENT=tofu STORE=s3

load support/e2e

@test "a rewound state is refused on every node until it is accepted, and the lost version is adopted" {
    client_setup
    export TF_HTTP_RETRY_MAX=0
    node_start warm
    stack_new app app
    apply app
    echo 'resource "terraform_data" "late" {}' >app/late.tf
    apply app
    local lost number
    lost=$(tfledger history app --json | jq '.versions[0].version')
    for ((number = lost; number > 1; number--)); do
        s3_request DELETE "${STORE_URL#s3://}/states/app/versions/$(printf %010d "$number").zst"
    done

    # The same store, spelled another way.
    AWS_ENDPOINT_URL=$AWS_ENDPOINT_URL/ node_launch cold serve --store "$STORE_URL/" --locks "$REDIS_URL"
    for node in cold warm; do
        node_use "$node"
        run -1 tf app plan
        assert_lacks "$output" "to add"
        assert_equal "$(status_of GET /state/app)" 503
        assert_json "$(<reply)" .error rewound
        assert_contains "$(api GET /metrics)" 'tfledger_rewound_journals 1'
        assert_contains "$(node_log "$node")" lost_head
    done
    assert_json "$(tfledger history app --json --store "$STORE_URL")" '.versions[0].version' 1

    node_use cold
    run -0 tfledger store accept --dry-run
    assert_contains "$output" "the versions of app"
    assert_equal "$(status_of GET /state/app)" 503
    tfledger store accept --yes --reason restored
    assert_contains "$(tfledger audit --kind rewind,rewind_accept)" restored

    node_use warm
    assert_contains "$(tfledger why app)" 'tfledger adopt app 1'
    tfledger adopt app 1 --yes
    assert_no_changes app
    tfledger verify
}

@test "a copy of the store that is behind does not stop the original, on the same Redis" {
    node_start original
    assert_equal "$(post_state app 1)" 200
    tfledger migrate "$STORE_URL" --store "file:$WORK/copy" --yes
    assert_equal "$(post_state app 2)" 200

    node_launch copy serve --store "file:$WORK/copy" --locks "$REDIS_URL"
    assert_json "$(api GET /state/app)" .serial 1
    assert_equal "$(post_state app 7)" 200
    node_use original
    assert_json "$(api GET /state/app)" .serial 2
}
