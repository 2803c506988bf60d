#!/usr/bin/env bats

load support/e2e

# Leaves a write to `slow` under way on descriptor $SLOW, with the body $BODY still to be sent.
write_begin() {
    BODY=$(state_json 1)
    exec {SLOW}<>"/dev/tcp/127.0.0.1/${URL##*:}"
    printf '%s\r\n' 'POST /state/slow HTTP/1.1' "Authorization: Bearer $TFLEDGER_TOKEN" \
        "Content-Length: ${#BODY}" 'Expect: 100-continue' '' >&"$SLOW"
    write_expect 100
    read -r -t 60 -u "$SLOW"
}

write_expect() {
    local line
    read -r -t 60 -u "$SLOW" line
    assert_contains "$line" " $1 "
}

is_closed() {
    ! request GET /healthz >/dev/null 2>&1
}

# lock_as STATE ID OPERATION: succeeds if the lock is granted.
lock_as() {
    [[ $(lock_json "$2" | sed "s/Apply/$3/" | status_of LOCK "/state/$1" --data-binary @-) == 200 ]]
}

@test "SIGTERM finishes a write in flight" {
    node_start
    write_begin
    kill -TERM "$(node_pid)"
    eventually is_closed
    printf %s "$BODY" >&"$SLOW"
    write_expect 200
    process_await_end "$(node_pid)" 60
    node_stop
    node_start next
    assert_equal "$(api GET /state/slow)" "$BODY"
}

@test "max_connections and request_timeout take effect" {
    node_start main --max-connections 1
    write_begin
    assert_equal "$(post_state other 1)" 503
    assert_contains "$(<reply)" max_connections
    exec {SLOW}>&-

    node_start hasty --request-timeout 1s --idle-timeout 10m
    write_begin
    write_expect 408
}

@test "plan_lock_takeover and lock_expiry take effect" {
    node_start main --plan-lock-takeover 50ms
    lock_as applied first Apply
    lock_as planned first Plan
    eventually lock_as planned second Apply
    run ! lock_as applied second Apply
    node_start expiring --lock-expiry 50ms
    eventually lock_as applied second Apply
}

@test "both clients print a refusal's reason, and OpenTofu a hold's" {
    node_start main --explain-refusals --require-lock
    assert_equal "$(post_state app 1)" 307
    tfledger lock app --reason 'moving house' --yes
    # Terraform 1.11 prints the holder's ID, but its own lock's details.
    local -A shown=([tofu]='moving house' [terraform]=$(api GET /v1/locks | jq -er '.locks[0].id'))
    for CLIENT in tofu terraform; do
        client_setup
        stack_new "$CLIENT" app
        run -1 apply "$CLIENT"
        assert_contains "$output" "${shown[$CLIENT]}"
        run -1 apply "$CLIENT" -lock=false
        assert_contains "$(tr -s ' \n' ' ' <<<"$output")" 'refused: locked:'
    done
}

@test "an apply locks at lockd and writes to the server" {
    client_setup
    node_start main --require-lock
    node_launch lockd lockd "${STORE_ARGS[@]}"
    local locks=$URL/state/app/lock
    node_use main
    stack_new app app "lock_address = \"$locks\"" "unlock_address = \"$locks\""
    apply app
    assert_equal "$(head_version app)" 1
    assert_contains "$(node_log lockd)" UNLOCK
    assert_json "$(api GET /v1/locks)" '.locks | length' 0
}

@test "a disk that takes no more is a 503, and leaves nothing half-written" {
    node_start main --wait 200ms
    assert_equal "$(post_state app 1)" 200
    local before
    before=$(find "$WORK" -path "$WORK/nodes" -prune -o -type f -print | sort)
    # As on a full disk, the write stops part of the way.
    prlimit --pid "$(node_pid)" --fsize=32768:
    assert_equal "$(post_state app 2 first "$(openssl rand -hex 100000)")" 503
    assert_json "$(<reply)" .error unavailable
    assert_equal "$(find "$WORK" -path "$WORK/nodes" -prune -o -type f -print | sort)" "$before"
    assert_json "$(api GET /state/app)" .serial 1

    prlimit --pid "$(node_pid)" --fsize=unlimited:
    assert_equal "$(post_state app 2 first "$(openssl rand -hex 100000)")" 200
    tfledger verify
}
