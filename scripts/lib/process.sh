# shellcheck shell=bash
# Watching and ending processes that are not our children, and finding free ports.

# Prints when process $1 started, which tells it from a later one with its number. Fails if it has
# ended.
process_birth() {
    local stat fields
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
    read -ra fields <<<"${stat##*) }"
    # A dead main thread shows as Z while the other threads still hold the sockets.
    [[ ${fields[0]} != [ZX] || ${fields[17]} -gt 1 ]] && echo "${fields[19]}"
}

process_is_alive() {
    process_birth "$1" >/dev/null
}

# process_await_end PID SECONDS
process_await_end() {
    local deadline=$((SECONDS + $2))
    while process_is_alive "$1"; do
        ((SECONDS <= deadline)) || return 1
        sleep 0.02
    done
}

# process_end PID SIGNAL: returns once it is gone, by force if need be.
process_end() {
    # In this order: at exit LeakSanitizer stops the process, and hangs if a SIGCONT undoes that.
    kill -CONT "$1" 2>/dev/null || return 0
    kill "-$2" "$1" 2>/dev/null || return 0
    process_await_end "$1" 15 && return
    kill -KILL "$1" 2>/dev/null || true
    process_await_end "$1" 15
}

# For a subshell that becomes a server: an inherited pipe would keep its reader waiting.
process_close_inherited() {
    local path fd
    for path in "/proc/$BASHPID/fd"/*; do
        fd=${path##*/}
        if ((fd > 2)); then
            exec {fd}>&-
        fi
    done
}

# Prints the inode of each socket that listens on port $1.
port_listeners() {
    cat /proc/net/tcp /proc/net/tcp6 2>/dev/null |
        awk -v port="$(printf ':%04X$' "$1")" '$4 == "0A" && $2 ~ port { print $10 }' || true
}

# port_belongs_to PORT PID
port_belongs_to() {
    local inode
    for inode in $(port_listeners "$1"); do
        [[ -z $(find "/proc/$2/fd" -lname "socket:\[$inode\]" 2>/dev/null) ]] || return 0
    done
    return 1
}

# Prints a free port below Linux's ephemeral range, so that no outgoing connection takes it while
# its server restarts. SeaweedFS also opens each port + 10000.
port_pick() {
    local port
    while port=$((12000 + SRANDOM % 10000)); do
        [[ -n $(port_listeners "$port")$(port_listeners $((port + 10000))) ]] || break
    done
    echo "$port"
}
