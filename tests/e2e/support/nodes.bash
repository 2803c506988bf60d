# shellcheck shell=bash
# Running `tfledger serve`. A node has a name, which defaults to `main`.

# node_start [NAME [ARGS...]]: serves the test's store, and points $URL and the commands at it.
# A name that ran before gets its old port.
node_start() {
    node_launch "${1:-main}" serve "${STORE_ARGS[@]}" --create "${@:2}"
}

# node_launch NAME ARGS...: the same for `tfledger ARGS`, with only --listen added.
node_launch() {
    local dir=$WORK/nodes/$1 port=0
    mkdir -p "$dir"
    [[ ! -f $dir/port ]] || port=$(<"$dir/port")
    [[ ! -f $dir/log ]] || cat "$dir/log" >>"$dir/log.earlier"
    : >"$dir/log"
    (
        process_close_inherited
        exec tfledger "${@:2}" --listen "127.0.0.1:$port"
    ) </dev/null >>"$dir/log" 2>&1 &
    echo $! >"$dir/pid"

    eventually node_has_started_or_ended "$1" || return
    node_use "$1" || fail "node $1 ended at its start" || return
    echo "${URL##*:}" >"$dir/port"
}

# Points $URL and the commands at node $1.
node_use() {
    URL=$(node_url "$1") || return
    export URL TFLEDGER_URL=$URL
}

# Before its first start, gives a node a port that no outgoing connection can take while it is down.
node_reserve_port() {
    mkdir -p "$WORK/nodes/${1:-main}"
    port_pick >"$WORK/nodes/${1:-main}/port"
}

node_has_started_or_ended() {
    node_url "$1" >/dev/null || ! process_is_alive "$(node_pid "$1")"
}

node_url() {
    grep -aE -m 1 'listening.*url' "$WORK/nodes/${1:-main}/log" |
        grep -oE 'https?://127\.0\.0\.1:[0-9]+'
}

node_pid() {
    cat "$WORK/nodes/${1:-main}/pid"
}

# What it has printed since its last start.
node_log() {
    cat "$WORK/nodes/${1:-main}/log"
}

# node_end NAME SIGNAL: gives its exit status.
node_end() {
    local pid
    pid=$(node_pid "$1") || return
    rm "$WORK/nodes/$1/pid"
    process_end "$pid" "$2"
    wait "$pid"
}

# Fails unless it exits with 0.
node_stop() {
    node_end "${1:-main}" TERM || fail "node ${1:-main} exited with status $?"
}

node_kill() {
    node_end "${1:-main}" KILL 2>/dev/null || true
}

# Stops them all and prints their logs, which bats shows if the test failed.
nodes_end() {
    local dir status=0
    for dir in "$WORK"/nodes/*; do
        [[ -f $dir/log ]] || continue
        [[ ! -f $dir/pid ]] || node_stop "${dir##*/}" || status=1
        echo "The end of the log of node ${dir##*/}:"
        tail -n 30 "$dir/log"
    done
    return "$status"
}

# For a start that must fail: `run -N serve_briefly ARGS...`.
serve_briefly() {
    timeout --foreground 60 tfledger serve --listen 127.0.0.1:0 "$@"
}
