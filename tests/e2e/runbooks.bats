#!/usr/bin/env bats
# The commands of docs/guides/recovery.md, taken from the page. Each test runs every block of one section.
# for-each: CLIENT=tofu,terraform

load support/e2e

setup() {
    e2e_setup
    client_setup
    mkdir blocks
    answers=y
}

# runbook_open HEADING: puts the section's blocks into files, numbered from 1.
runbook_open() {
    awk -v heading="## $1" '
        /^## / { inside = ($0 == heading) }
        /^ *```$/ { file = "" }
        file { print > file }
        inside && /^ *```sh$/ { file = "blocks/" ++count }
    ' "$ROOT/docs/guides/recovery.md"
    cp -r blocks unused
}

# Runs block $1 in stack `app`, and types $answers. A plan that has changes fails it.
block() {
    rm -f "$WORK/unused/$1"
    (
        cd "$WORK/app" || exit
        export CLIENT TF_CLI_ARGS_plan=-detailed-exitcode
        # shellcheck disable=SC2016 # The inner shell expands them.
        yes "$answers" 2>/dev/null |
            bash -euo pipefail -c 'terraform() { command "$CLIENT" "$@"; }; source "$0"' \
                "$WORK/blocks/$1"
    )
}

# Runs block $1, which ends in `serve`, as node `main` on its old port.
serve_from_block() {
    rm "unused/$1"
    sed 's/^tfledger serve/exec &/' "blocks/$1" >serve.bash
    (
        process_close_inherited
        export STORE LOCKS TFLEDGER_LISTEN=${URL#http://}
        exec bash -eu serve.bash
    ) </dev/null >nodes/main/log 2>&1 &
    echo $! >nodes/main/pid
    eventually api GET /readyz
}

assert_all_blocks_ran() {
    assert_equal "$(ls unused)" ""
}

# resource NAME [INPUT]: adds it to stack `app`, or changes it.
resource() {
    echo "resource \"terraform_data\" \"$1\" { input = \"${2:-}\" }" >"app/$1.tf"
}

app_start() {
    node_start main "$@"
    stack_new app prod/app
}

# Leaves an apply running, which saves the state when the gate opens.
hold_an_apply() {
    stack_add_gate app
    client_start app apply -auto-approve
    gate_await
}

@test "overwritten state: undo; blame and restore after two more applies; rollback" {
    runbook_open 'Overwritten state'
    app_start
    resource db
    apply app
    id=$(tfledger show prod/app | jq '.resources[] | select(.name == "db").instances[0].attributes.id')

    tf app state rm terraform_data.item
    run -0 block 1
    assert_contains "$output" '- terraform_data.item[0]'
    assert_contains "$output" 'No changes'

    tf app state rm terraform_data.db
    for input in one two; do
        resource later "$input"
        apply app -target terraform_data.later
    done
    run -2 tf app plan -detailed-exitcode
    run -0 block 2
    assert_contains "$(grep -E '^ +4 ' <<<"$output")" removed
    run -0 block 3
    assert_contains "$output" 'No changes'
    assert_contains "$(tfledger show prod/app)" "$id"

    tfledger delete prod/app --yes
    run -0 block 4
    assert_contains "$output" 'No changes'
    assert_all_blocks_ran
}

@test "stuck lock" {
    runbook_open 'Stuck lock'
    app_start
    apply app
    hold_an_apply
    client_kill app
    rm app/gate.tf
    run -1 tf app plan
    assert_contains "$output" 'Error acquiring the state lock'

    run -0 block 1
    assert_contains "$output" prod/app
    run -0 block 2
    assert_contains "$output" 'No changes'
    assert_json "$(tfledger events prod/app --json)" '[.events[] | .kind, .reason]' \
        '["force_unlock","the runner died"]'
    assert_all_blocks_ran
}

@test "refused write: adopt it, or take a part of it after another run" {
    runbook_open 'Refused write'
    app_start
    resource cache
    hold_an_apply
    tfledger unlock prod/app --yes
    gate_open
    client_await app 1
    assert_contains "$(<app.out)" 'Failed to save state'
    rm app/errored.tfstate

    run -0 block 1
    assert_contains "$output" 'tfledger adopt prod/app 2'
    run -0 block 2
    assert_contains "$output" 'No changes'

    tf app state rm terraform_data.cache
    resource other
    apply app -target terraform_data.other
    assert_contains "$(tfledger adopt prod/app 2 --dry-run 2>&1)" terraform_data.other
    run -0 block 3
    assert_contains "$output" '+ terraform_data.cache'
    assert_contains "$output" 'No changes'
    assert_all_blocks_ran
}

@test "leaked secret" {
    runbook_open 'Leaked secret'
    app_start
    for input in none hunter2 changed; do
        resource db "$input"
        apply app
    done
    tfledger show prod/app 2 >old.tfstate
    for _ in first repeat; do
        assert_equal "$(status_of POST /state/prod/app --data-binary @old.tfstate)" 409
    done

    answers=hunter2 run -0 block 1
    assert_equal "$output" $'version 2\nrefusal 1'
    run -0 block 2
    answers=hunter2 run -0 block 1
    assert_equal "$output" ''
    find store/states -name '*.zst' -exec zstd -dc {} + >everything
    assert_contains "$(<everything)" changed
    assert_lacks "$(<everything)$(node_log)" hunter2

    resource db later
    apply app
    tfledger prune prod/app --keep-versions 1 --yes
    answers=hunter2 run -0 block 1
    assert_equal "$output" 'pruned version 1'
    tfledger purge prod/app 1 --yes
    answers=hunter2 run -0 block 1
    assert_equal "$output" 'pruned version 1'
    assert_all_blocks_ran
}

@test "rewound store" {
    runbook_open 'Rewound store'
    app_start
    apply app
    cp -r store/states backup
    resource late
    apply app
    assert_equal "$(post_state gone 1)" 200
    rm -r store/states
    mv backup store/states
    TF_HTTP_RETRY_MAX=0 run -1 tf app plan
    assert_lacks "$output" 'to add'
    assert_contains "$(tfledger list)" gone
    assert_equal "$(post_state gone 2)" 503
    assert_contains "$(tfledger audit 2>&1 >/dev/null)" 'gone back in time'

    run -0 block 1
    assert_contains "$output" 'the versions of prod/app'
    assert_contains "$output" 'the versions of gone'
    assert_equal "$(status_of GET /state/prod/app)" 503
    run -0 block 2
    assert_contains "$(tfledger audit --kind rewind_accept)" 'the backup of Monday'

    # On a file store no node holds the lost version, but a write that was refused is kept.
    run -2 tf app plan -detailed-exitcode
    assert_contains "$output" 'terraform_data.late will be created'
    run -0 block 3
    assert_contains "$output" rewound
    assert_all_blocks_ran
}

@test "lost Redis" {
    runbook_open 'Lost Redis'
    service_use redis "$WORK/redis"
    export TFLEDGER_STORE=$STORE_URL TFLEDGER_LOCKS=$REDIS_URL TFLEDGER_WAIT=1s
    app_start
    hold_an_apply
    service_kill "$WORK/redis"
    find redis \( -name '*.rdb' -o -name 'appendonly*' \) -prune -exec rm -r {} +

    run ! block 1
    assert_contains "$output" "${REDIS_URL##*:}"
    "$ROOT/scripts/service" start redis "$WORK/redis"
    gate_open
    client_await app 1

    run -0 block 2
    assert_contains "$output" lock_lost
    tfledger adopt prod/app 1 --yes
    assert_no_changes app
    assert_all_blocks_ran
}

@test "lost server" {
    runbook_open 'Lost server'
    node_reserve_port
    service_use redis "$WORK/redis"
    app_start --locks "$REDIS_URL"
    TF_HTTP_PASSWORD=$(tfledger token create ci --grant 'write:prod/*')
    export TF_HTTP_PASSWORD TF_HTTP_RETRY_MAX=0
    apply app
    tfledger show prod/app >before.tfstate
    hold_an_apply
    node_kill
    gate_open
    client_await app 1
    rm -r home
    mkdir home

    STORE=$STORE_URL run -0 block 1
    cmp app/app.tfstate before.tfstate
    STORE=$STORE_URL LOCKS=$REDIS_URL serve_from_block 2
    run -1 block 3
    assert_contains "$output" prod/app
    tfledger unlock prod/app --yes
    run -0 block 4
    run -0 block 3
    assert_contains "$output" 'No changes'
    assert_all_blocks_ran
}
