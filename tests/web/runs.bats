#!/usr/bin/env bats
# A remote run from end to end: a real client, a real agent, and the approval in Chromium.
# for-each: CLIENT=tofu,terraform

load ../e2e/support/e2e
load ../e2e/support/runs
load support/scenario

RUNS=/v1/states/acme/app/-/runs

# Two folders for the workspace acme/app, as two people would have.
stacks_new() {
    cloud_stack_write app cloud 'name = "app"'
    cat >app/pet.tf <<'END'
variable "prefix" {}
resource "random_pet" "name" { prefix = var.prefix }
output "pet" { value = random_pet.name.id }
END
    tf app init >/dev/null
    cp -a app other
    assert_json "$(tfledger workspace list --json)" '.workspaces | map([.name, .mode])' \
        '[["acme/app","remote"]]'
    tfledger workspace set acme/app --var prefix=remote >/dev/null
}

run_is() {
    [[ $(api GET "$RUNS/$1" 2>/dev/null | jq -r .status) == "$2" ]]
}

# Nothing is ever typed: the client's input stays open and empty.
apply_to_the_prompt() {
    mkfifo keyboard
    (
        process_close_inherited
        TF_INPUT=1 exec "$CLIENT" -chdir=app apply <>keyboard
    ) >app.out 2>&1 &
    echo $! >app.client
    eventually grep -q 'Enter a value' app.out
}

# The clients talk to the node at $URL, and the browser to the one at $1.
plan_apply_and_confirm() {
    local link pet
    run -0 tf app plan
    assert_contains "$output" 'random_pet.name will be created'
    assert_equal "$(status_of GET /state/acme/app)" 404

    apply_to_the_prompt
    assert_json "$(tfledger locks --json)" '.locks | map(.id)' "$(api GET "$RUNS/2" | jq -c '[.id]')"
    client_start other apply -auto-approve
    eventually run_is 3 pending
    run -0 tf app plan
    assert_contains "$output" '3 to add'
    run_is 2 planned
    run_is 3 pending

    link=$(grep -oE -m 1 '/app/acme/app/runs/run-[A-Za-z0-9_-]+' app.out)
    URL=$1 scenario approve "$link"
    client_await app 0
    assert_contains "$(<app.out)" 'Apply complete! Resources: 3 added'
    client_await other 0
    assert_contains "$(<other.out)" 'No changes'

    pet=$(tfledger show acme/app | jq -er .outputs.pet.value)
    assert_contains "$(<app.out)" "pet = \"remote-${pet#remote-}\""
    assert_json "$(tfledger history acme/app --json)" '.versions | map(.run) | unique' "[\"${link##*/}\"]"
    run -1 grep -rF "$pet" app other
    assert_json "$(tfledger locks --json)" .locks '[]'
}

# The agent talks to the node at $1.
kill_the_agent_in_mid_apply() {
    local before
    before=$(tfledger show acme/app | jq -c .outputs)
    stack_add_run_gate app
    client_start app apply -auto-approve
    run_gate_await app
    agent_kill
    TFLEDGER_URL=$1 agent_start second --read-only "$WORK/gate"
    client_await app 1
    run_is 6 errored
    assert_json "$(tfledger locks --json)" .locks '[]'
    assert_json "$(tfledger show acme/app)" .outputs "$before"

    run_gate_open
    run -0 apply app
    assert_contains "$output" 'Apply complete! Resources: 1 added'
    run_is 6 errored
    assert_equal "$(api GET "$RUNS/6/log?phase=apply" | jq -r .text | grep -c 'at the gate')" 1
}

@test "an apply waits with the lock, is confirmed in the browser, and its terminal follows" {
    runs_start
    agent_start
    stacks_new
    plan_apply_and_confirm "$URL"
}

@test "the same on two nodes, and then with the agent killed in mid-apply" {
    local far
    use_s3
    mkdir gate
    runs_start far --agent-timeout 8s
    far=$URL
    agent_start main --read-only "$WORK/gate"
    runs_start near --agent-timeout 8s
    stacks_new
    plan_apply_and_confirm "$far"
    kill_the_agent_in_mid_apply "$far"
}
