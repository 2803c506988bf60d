# shellcheck shell=bash
# Running $CLIENT under `tfledger exec`. Loaded after support/e2e.

# Makes $WORK a Git repository whose remote has a password, and leaves the credential to exec.
exec_setup() {
    require_program git
    unset "${!TF_HTTP_@}" "${!GITHUB_@}" "${!ACTIONS_@}" "${!TG_@}" GITLAB_CI
    git init -q -b main "$WORK"
    git -C "$WORK" remote add origin https://ann:hunter2@git.example.com/acme/infra.git
    git -C "$WORK" -c user.name=ann -c user.email=ann@example.com commit -q --allow-empty -m start
}

# tfx STACK ARGS...
tfx() {
    tfledger exec -- "$CLIENT" "-chdir=$WORK/$1" "${@:2}"
}

# job_start NAME COMMAND...: as client_start, for `tfledger exec -- COMMAND`.
job_start() {
    rm -f "$WORK/reached" "$WORK/open"
    (
        process_close_inherited
        exec tfledger exec -- "${@:2}"
    ) </dev/null >"$WORK/$1.out" 2>&1 &
    echo $! >"$WORK/$1.client"
}

# job_apply STACK [ARGS...]: starts an apply, and waits until it is at the gate.
job_apply() {
    job_start "$1" "$CLIENT" "-chdir=$WORK/$1" apply -auto-approve -replace=terraform_data.gate "${@:2}"
    gate_await
}

job_pid() {
    cat "$WORK/$1.client"
}

# job_child_pid JOB PROGRAM
job_child_pid() {
    grep -sh "^[0-9]* ($2) . $(job_pid "$1") " /proc/[0-9]*/stat | cut -d ' ' -f 1
}

job_printed() {
    grep -qF "$2" "$WORK/$1.out"
}

no_lock_is_held() {
    [[ $(api GET /v1/locks | jq '.locks | length') == 0 ]]
}

last_event() {
    tfledger events "$1" --json | jq '.events[0]'
}

current_version() {
    tfledger history "$1" --json | jq '.versions[0]'
}
