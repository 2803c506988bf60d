#!/usr/bin/env bats
# What rollback, undo and adopt show before they act, and the exit codes of check.

load support/e2e

setup() {
    e2e_setup
    node_start
}

# push SERIAL NAME...: prints the status of writing a state with those resources.
push() {
    jq -n --argjson serial "$1" '{version: 4, $serial, lineage: "a", resources: [
        $ARGS.positional[] | {mode: "managed", type: "t", name: ., instances: [{attributes: {id: .}}]}]}' \
        --args "${@:2}" | status_of POST /state/app --data-binary @-
}

@test "a dry run shows the diff, and adopt warns of what it would drop" {
    push 1 db
    between=$(tfledger history app --json | jq -r '.versions[0].time')
    push 2 db $'web\e[2J'
    assert_equal "$(push 2 db cache)" 409

    run -0 tfledger rollback app --at "$between" --dry-run
    assert_contains "$output" '- t.web\x1b[2J'
    assert_contains "$output" UTC
    assert_json "$(tfledger rollback app 1 --dry-run --json)" .counts.resource.removed 1
    run -2 tfledger rollback app 1 --at 1h
    run -2 tfledger rollback app --at soon
    run -1 tfledger adopt app 1 <<<no
    assert_contains "$output" "of the current version would no longer be tracked"
    assert_contains "$(tfledger diff app --refusal 1 --store "$STORE_URL")" "+ t.cache"
    run -2 tfledger diff app --reveal --store "$STORE_URL"
    assert_equal "$(head_version app)" 2

    api LOCK /state/app -d "$(lock_json one)"
    api POST '/state/app?ID=one' --data-binary '{"serial": 3, "lineage": "a", "encrypted_data": "x"}'
    api UNLOCK /state/app -d "$(lock_json one)"
    run -1 tfledger diff app
    assert_contains "$output" opaque
    run -0 tfledger undo app --yes
    assert_contains "$output" opaque
    assert_contains "$(tfledger diff app 2)" "No resource or output differs"
}

@test "check exits with 0 only if all is as expected" {
    run -1 tfledger check app
    push 7 db
    tfledger check app --lineage a --serial 7 --unlocked
    run -1 tfledger check app --serial 8
    assert_contains "$output" "the serial is 7, not 8"
    tfledger lock app --reason work --yes
    run -1 tfledger check app --unlocked
    run -2 tfledger check app --serial x
}
