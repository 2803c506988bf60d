#!/usr/bin/env bats
# Real clients that meet a lock, leave one behind, or lose theirs.
# for-each: CLIENT=tofu,terraform STORE=file,s3

load support/e2e

setup() {
    e2e_setup
    client_setup
    node_start
}

# Leaves an apply running in stack $1, with its lock in $lock and that lock's ID in $lock_id.
hold_an_apply() {
    stack_add_gate "$1"
    client_start "$1" apply -auto-approve "${@:2}"
    gate_await
    lock=$(tfledger locks --json | jq -e '.locks[0]')
    lock_id=$(jq -r .id <<<"$lock")
}

turned_away() {
    node_log | grep -c 'status=423'
}

turned_away_more_than() {
    (($(turned_away) > $1))
}

# After the client in stack $1 is killed in an apply, force-unlock frees state `app`.
assert_force_unlock_works() {
    hold_an_apply "$1"
    client_kill "$1"
    run -1 tf "$1" plan
    assert_contains "$output" "$lock_id"

    tf "$1" force-unlock -force "$lock_id"
    assert_json "$(tfledger locks --json)" .locks '[]'
    assert_json "$(api GET /v1/states/app/-/events)" '[.events[] | .kind, .holder.id, .actor]' \
        "[\"force_unlock\",\"$lock_id\",\"admin\"]"

    gate_open
    apply "$1"
    assert_json "$(tfledger history app --json)" '.versions[0].resources' 3
    assert_json "$(api GET /v1/states/app/-/events)" '.events | length' 1
}

@test "a second apply sees who holds the lock, and waits for it under -lock-timeout" {
    stack_new first app
    stack_new second app
    stack_add_gate second
    hold_an_apply first

    run -1 apply second
    assert_contains "$output" "$lock_id"
    assert_contains "$output" "$(jq -er .who <<<"$lock")"
    assert_contains "$output" OperationTypeApply

    before=$(turned_away)
    client_start second apply -auto-approve -lock-timeout=120s -var items=3
    eventually turned_away_more_than "$before"
    gate_open
    client_await first 0
    client_await second 0

    assert_contains "$(<second.out)" "1 added, 0 changed, 0 destroyed"
    assert_json "$(tfledger history app --json)" '.versions[0].resources' 4
    assert_json "$(api GET /v1/states/app/-/events)" .events '[]'
}

@test "after kill -9, force-unlock works and is recorded" {
    stack_new app app
    assert_force_unlock_works app
}

@test "the /lock address locks with POST, and unlocks and forces with DELETE" {
    stack_new app app "lock_address = \"$URL/state/app/lock\"" 'lock_method = "POST"' \
        "unlock_address = \"$URL/state/app/lock\"" 'unlock_method = "DELETE"'
    assert_force_unlock_works app
    assert_json "$(tfledger locks --json)" .locks '[]'
}

@test "the write of an apply that lost its lock is refused, and recovered from the server" {
    stack_new laptop app
    apply laptop -var items=1
    hold_an_apply laptop -var items=3
    stack_new colleague app
    tf colleague force-unlock -force "$lock_id"
    head=$(head_version app)

    gate_open
    client_await laptop 1
    assert_contains "$(<laptop.out)" "HTTP error: 410"
    made=$(jq -c .resources laptop/errored.tfstate)
    rm -r laptop
    assert_equal "$(head_version app)" "$head"

    run -0 tfledger why app --json
    assert_json "$output" '[.error, .resources]' '["lock_lost",4]'
    tfledger adopt app "$(jq -r .id <<<"$output")" --yes
    assert_json "$(tfledger show app)" .resources "$made"
    stack_add_gate colleague
    assert_no_changes colleague -var items=3
}
