#!/usr/bin/env bats
# scripts/service.

bats_require_minimum_version 1.5.0
load ../e2e/support/assert
load ../../scripts/lib/process.sh

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    service=$BATS_TEST_DIRNAME/../../scripts/service
}

teardown() {
    "$service" kill one
    "$service" kill two
}

@test "a server gets its arguments, and comes back on its port with its data" {
    "$service" start redis one --appendonly yes --appendfsync always
    port=$(<one/port)
    assert_equal "$(<one/env)" "REDIS_URL=redis://127.0.0.1:$port"
    redis-cli -p "$port" set key kept

    "$service" kill one
    assert_equal "$(port_listeners "$port")" ""
    "$service" start redis one --appendonly yes
    assert_equal "$(redis-cli -p "$port" get key)" kept
}

@test "another server on the port is not taken for the one that was asked for" {
    "$service" start redis one
    mkdir two
    cp one/port two/
    run -1 "$service" start redis two
    assert_contains "$output" "port $(<one/port) is taken"
}

@test "a server that ends at its start has its output shown" {
    run -1 "$service" start redis one --no-such-setting yes
    assert_contains "$output" no-such-setting
}

@test "a stale pid file does not get another process killed" {
    "$service" start redis one
    mkdir two
    cp one/pid two/
    echo 1 >two/birth
    "$service" kill two
    assert_equal "$(redis-cli -p "$(<one/port)" ping)" PONG
}
