#!/usr/bin/env bats
# Concurrent requests to two nodes that share a store.
# for-each: FLAVOUR=asan,tsan STORE=file,s3

load support/e2e

setup() {
    e2e_setup
    node_start one
    node_start two
    nodes=(one two)
    urls=("$(node_url one)" "$(node_url two)")
}

# race METHOD PATH: sends body.0 to body.15 at once, to the nodes in turn, and prints a line
# "STATUS NUMBER" for each.
race() {
    local i transfers=()
    for i in {0..15}; do
        transfers+=(--next -sS --max-time 90 -u "test:$TFLEDGER_TOKEN" -X "$1" -o "reply.$i"
            -w "%{http_code} $i\n" --data-binary "@body.$i" "${urls[i % 2]}$2")
    done
    curl -q --parallel --parallel-immediate --no-progress-meter "${transfers[@]:1}"
}

# Prints a line such as "1x200 15x409".
tally() {
    cut -d' ' -f1 "$1" | sort | uniq -c | awk '{ print $1 "x" $2 }' | xargs
}

# Adds one to the serial of state `counter` under a lock, as client $1, $2 times.
count_up() {
    local round serial id
    for ((round = 0; round < $2; round++)); do
        id=client-$1-$round
        eventually takes_lock "$id"
        serial=$(api GET /state/counter | jq -e .serial)
        assert_equal "$(post_state "counter?ID=$id" $((serial + 1)) first "$id")" 200
        api UNLOCK /state/counter --data-binary "$(lock_json "$id")" >/dev/null
        assert_equal "$(post_state "own/$1" "$round")" 200
    done
}

takes_lock() {
    [[ $(status_of LOCK /state/counter --data-binary "$(lock_json "$1")") == 200 ]]
}

browse() {
    local path
    for path in /v1/states /v1/locks /v1/states/counter/-/versions /outputs/counter /readyz; do
        api GET "$path" >/dev/null
    done
}

@test "each node reads at once what the other wrote" {
    for serial in {1..10}; do
        node_use "${nodes[serial % 2]}"
        assert_equal "$(post_state app "$serial")" 200
        node_use "${nodes[1 - serial % 2]}"
        assert_equal "$(api GET /state/app)" "$(state_json "$serial")"
    done
}

@test "of 16 racing writes with one serial exactly one wins, and the others are kept" {
    for serial in 1 2 3; do
        for i in {0..15}; do
            state_json "$serial" first "writer-$i" >"body.$i"
        done
        race POST /state/app >statuses
        assert_equal "$(tally statuses)" "1x200 15x409"

        winner=$(sed -n 's/^200 //p' statuses)
        for node in one two; do
            node_use "$node"
            api GET /state/app | cmp - "body.$winner"
            assert_equal "$(head_version app)" "$serial"
        done
        while read -r i; do
            api GET "/v1/states/app/-/refusals/$(jq -r .refusal "reply.$i")/body" | cmp - "body.$i"
        done < <(sed -n 's/^409 //p' statuses)
    done
}

@test "of 16 racing locks exactly one is granted, and the others are shown that one" {
    for i in {0..15}; do
        lock_json "lock-$i" >"body.$i"
    done
    race LOCK /state/app >statuses
    assert_equal "$(tally statuses)" "1x200 15x423"

    winner=$(sed -n 's/^200 //p' statuses)
    while read -r i; do
        assert_json "$(<"reply.$i")" .ID "lock-$winner"
    done < <(sed -n 's/^423 //p' statuses)
}

@test "clients that lock, read and write lose no update while others browse" {
    assert_equal "$(post_state counter 0)" 200
    workers=()
    for i in {0..5}; do
        (URL=${urls[i % 2]} count_up "$i" 3) 3>&- &
        workers+=($!)
        (URL=${urls[i % 2]} browse) 3>&- &
        workers+=($!)
    done
    for worker in "${workers[@]}"; do
        wait "$worker"
    done

    assert_json "$(api GET /v1/states/counter/-/versions)" \
        '[.versions[].serial] == [range(18; -1; -1)]' true
    assert_json "$(api GET /v1/states)" '.states | length' 7
}
