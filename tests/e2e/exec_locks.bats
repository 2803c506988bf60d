#!/usr/bin/env bats
# What becomes of the lock when a job under `tfledger exec` lives, dies or is cut off.

load support/e2e
load support/exec

setup() {
    e2e_setup
    client_setup
    exec_setup
}

app_new() {
    stack_write app 'backend "http"' "$(tfledger backend prod/app | grep address)"
    stack_add_gate app
    tfx app init >/dev/null
}

try_lock() {
    status_of LOCK /state/prod/app -d '{"ID":"next"}'
}

lock_is_older_than() {
    (($(api GET /v1/locks | jq '.locks[0].age_ms') > $1))
}

@test "a silent apply keeps its lock, also through an outage, and a killed one loses it" {
    use_s3
    node_reserve_port
    node_start main --heartbeat-timeout 2s --wait 1s
    app_new
    job_apply app
    eventually lock_is_older_than 2500
    assert_equal "$(try_lock)" 423

    # Redis stalls for longer than the timeout. exec's helper is held, so that the next client
    # comes before its first heartbeat.
    local redis helper
    redis=$(<"$REDIS_DIR/pid")
    helper=$(job_child_pid app heartbeats)
    kill -STOP "$redis" "$helper"
    sleep 2.5
    kill -CONT "$redis"
    assert_equal "$(try_lock)" 423
    kill -CONT "$helper"

    local pid
    pid=$(job_child_pid app "$CLIENT")
    kill -STOP "$pid"
    client_kill app
    kill -KILL "$pid"
    gate_open
    tfx app apply -auto-approve -lock-timeout=60s
    assert_json "$(last_event prod/app)" '[.kind, .reason, .holder.context.command]' \
        '["takeover","the lock had no heartbeat for 2s","apply"]'
}

@test "the death of either process, a signal and a lost lock each end the apply in order" {
    node_start main --heartbeat-timeout 4s
    app_new

    job_apply app
    kill -KILL "$(job_child_pid app "$CLIENT")"
    client_await app 137
    no_lock_is_held
    assert_json "$(last_event prod/app)" .reason "the client ended without releasing its lock"

    job_apply app
    local pid
    pid=$(job_child_pid app "$CLIENT")
    client_kill app
    process_await_end "$pid" 60
    job_printed app "Gracefully shutting down"
    assert_lacks "$(<app.out)" "Two interrupts"
    no_lock_is_held

    job_apply app
    kill -TERM "$(job_pid app)"
    client_await app 1
    job_printed app "Gracefully shutting down"

    job_apply app -var items=3
    tfledger unlock prod/app --yes --reason "a mistake"
    client_await app 1
    job_printed app "the lock on prod/app is lost: admin forced it off (a mistake)"
    job_printed app "errored.tfstate"
    job_printed app "$(tfledger why prod/app | tail -n 1)"
    assert_json "$(tfledger why prod/app --json)" .error lock_lost
}

@test "errored.tfstate is handed in once the server is back, and an old one is left alone" {
    node_reserve_port
    node_start
    app_new
    job_apply app -var items=3
    node_stop
    gate_open
    eventually job_printed app "waiting up to a minute"
    node_start
    client_await app 1
    job_printed app "which is now version"
    no_lock_is_held
    assert_json "$(current_version prod/app)" .resources 4

    run -1 tfx app apply -auto-approve -var items=none
    [[ -f app/errored.tfstate ]]
    assert_lacks "$output" errored.tfstate
    assert_json "$(tfledger refusals prod/app --json)" .refusals '[]'
}
