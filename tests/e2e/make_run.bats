#!/usr/bin/env bats
# A newcomer's first commands, on the release build.
# for-each: FLAVOUR=release

load support/e2e

# make_start TARGET: stands in for node `main`.
make_start() {
    mkdir -p nodes/main
    : >nodes/main/log
    (
        process_close_inherited
        exec make -C "$ROOT" "$1" 'ARGS=--listen 127.0.0.1:0'
    ) </dev/null >>nodes/main/log 2>&1 &
    echo $! >nodes/main/pid
    eventually node_has_started_or_ended main
    node_use main
}

# make passes the signal on, and waits.
make_stop() {
    node_end main TERM || true
    assert_equal "$(port_listeners "${URL##*:}")" ""
}

@test "what make run prints is all that a client needs, and its log has no token" {
    client_setup
    unset "${!TFLEDGER_@}" "${!TF_HTTP_@}"
    make_start run
    eventually grep -q TF_HTTP_PASSWORD nodes/main/log

    mkdir app
    node_log | sed -n '/^terraform {/,/^}/p' >app/main.tf
    echo 'resource "terraform_data" "one" {}' >>app/main.tf
    eval "$(node_log | grep '^export ')"
    tf app init
    apply app

    assert_json "$(tfledger list --json)" '[.states[] | .name, .resources]' '["example",1]'
    assert_lacks "$(node_log)" "$TF_HTTP_PASSWORD"
    make_stop
}

@test "make run-s3 stops MinIO and Redis with the server, and keeps states and locks" {
    require_program minio redis-server
    export RUN_S3_DIR=$WORK
    make_start run-s3
    assert_equal "$(post_state app 1)" 200
    api LOCK /state/app --data-binary "$(lock_json held)"
    make_stop
    assert_equal "$(port_listeners "$(<minio/port)")$(port_listeners "$(<redis/port)")" ""

    make_start run-s3
    assert_equal "$(api GET /state/app)" "$(state_json 1)"
    assert_json "$(api GET /v1/locks)" '[.locks[].id]' '["held"]'
    make_stop
}

@test "what make run-tls prints lets a client and the commands in, and its certificate is kept" {
    client_setup
    unset TFLEDGER_URL SSL_CERT_FILE
    export RUN_TLS_DIR=$WORK/tls
    make_start run-tls
    eventually grep -q 'sign in with the token in' nodes/main/log
    run -3 tfledger list

    mkdir app
    node_log | sed -n '/^For workspaces/,/^}/p' | tail -n +2 >app/main.tf
    echo 'resource "terraform_data" "one" {}' >>app/main.tf
    unset TFLEDGER_URL
    eval "$(node_log | grep -E '^export (SSL_CERT_FILE|TFLEDGER_URL)=')"
    local host=${URL#https://}
    env "TF_TOKEN_${host//./_}=$TFLEDGER_TOKEN" "$CLIENT" -chdir=app init
    env "TF_TOKEN_${host//./_}=$TFLEDGER_TOKEN" "$CLIENT" -chdir=app apply -auto-approve
    cp tls/trust.pem trusted
    make_stop

    make_start run-tls
    cmp tls/trust.pem trusted
    assert_json "$(tfledger list --json)" '[.states[] | .name, .resources]' '["demo/app",1]'
    make_stop
}
