#!/usr/bin/env bats
# A node under the limits of its process. The sanitizers cannot run under a limit on addresses.
# for-each: FLAVOUR=release

load support/e2e

# node_start_limited OPTION VALUE: starts the node under that `ulimit`.
node_start_limited() {
    mkdir -p limited
    printf '#!/usr/bin/env bash\nulimit %s %s && exec %q "$@"\n' "$1" "$2" "$(type -P tfledger)" \
        >limited/tfledger
    chmod +x limited/tfledger
    PATH=$WORK/limited:$PATH node_start
}

# post_counted STATE NAME_BYTES INSTANCES ATTRIBUTES: writes a state with one resource.
post_counted() {
    jq -nc --argjson bytes "$2" --argjson count "$3" --argjson attributes "$4" '
        {version: 4, serial: 1, lineage: "a", resources: [{
            mode: "managed", type: "thing", name: ("n" * $bytes),
            instances: [range($count) | {index_key: ., attributes:
                ([range($attributes) | {key: "a\(.)", value: .}] | from_entries)}]}]}' >state.json
    assert_equal "$(status_of POST "/state/$1" --data-binary @state.json)" 200
}

@test "a node with 256 MiB indexes a long name, and answers 16 large diffs while a client writes" {
    local i pids=()
    node_start_limited -v 262144
    assert_contains "$(node_log)" "memory_from=rlimit"
    post_counted long 100000 20000 0
    post_counted wide 1 1000 100

    node_stop
    rm -r "$HOME/.local/share/tfledger/index"
    node_start_limited -v 262144
    for i in {1..16}; do
        api GET /v1/states/wide/-/diff/values -o "diff$i" &
        pids+=($!)
    done
    assert_equal "$(post_state app 1)" 200
    for i in "${pids[@]}"; do wait "$i"; done
    assert_json "$(<diff16)" '.changes | length' 1000
    assert_json "$(api GET '/v1/search?q=%5B19999%5D')" '.resources[0].state' long
}

@test "out of descriptors, a node pauses and warns once, and then goes on" {
    local i fd held=()
    node_start_limited -n 40
    for i in {1..60}; do
        exec {fd}<>"/dev/tcp/127.0.0.1/${URL##*:}"
        held+=("$fd")
    done
    eventually grep -q 'accept_paused.*ulimit -n' nodes/main/log
    for fd in "${held[@]}"; do exec {fd}>&-; done
    eventually assert_written
    assert_equal "$(grep -c accept_paused nodes/main/log)" 1
}

assert_written() {
    [[ $(post_state app 1) == 200 ]]
}
