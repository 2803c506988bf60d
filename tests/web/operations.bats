#!/usr/bin/env bats
# Applies that last so long that the client saves its state on the way, which it does every 20 s.

load ../e2e/support/e2e
load support/scenario

# slow_stack NAME REPLACED KEPT: `pause` is destroyed after REPLACED instances, which takes 21 s.
# Whatever comes next waits until the file NAME.open exists.
slow_stack() {
    local gate="cd '$WORK'; until [ -e $1.open ] || ! kill -0 \$PPID; do sleep 0.05; done"
    stack_new "$1" "prod/$1"
    sed -i '/^variable/,$d' "$WORK/$1/main.tf"
    cat >>"$WORK/$1/main.tf" <<END
variable "release" { default = 1 }

resource "terraform_data" "kept" {
  count = $3
  provisioner "local-exec" {
    when    = destroy
    command = "$gate"
  }
}

resource "terraform_data" "pause" {
  depends_on       = [terraform_data.kept]
  triggers_replace = var.release
  provisioner "local-exec" {
    command = "$gate"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "sleep 21"
  }
}

resource "terraform_data" "replaced" {
  count            = $2
  triggers_replace = terraform_data.pause.id
}
END
    touch "$1.open"
    apply "$1" >/dev/null
    rm "$1.open"
}

has_resources() {
    [[ $(tfledger history "$1" --json | jq '.versions[0].resources') == "$2" ]]
}

# Keeps the first webhook that comes in the file `message`, and ends.
receiver_start() {
    (
        process_close_inherited
        exec node "$BATS_TEST_DIRNAME/support/receiver.js"
    ) </dev/null >receiver.log 2>&1 &
    echo $! >"$WORK/receiver.client"
    eventually test -s port
    printf '[webhook chat]\nurl = http://127.0.0.1:%s\nsecret = %s\nevents = resources_dropped\n' \
        "$(<port)" a-secret-of-some-length >settings.ini
}

@test "a long destroy and a long replacement each count as one operation" {
    require_program node
    client_setup
    receiver_start
    node_start main --config settings.ini
    slow_stack doomed 5 1
    slow_stack healthy 12 28
    client_start doomed destroy -auto-approve
    client_start healthy apply -auto-approve -var release=2
    until [[ -e message ]] || grep -q 'pause: Destruction complete' healthy.out; do
        kill -0 "$(<healthy.client)"
        sleep 0.2
    done
    eventually has_resources prod/healthy 28
    eventually has_resources prod/doomed 1

    run -0 tfledger history prod/healthy
    assert_contains "${lines[1]}" "+0 ~0 -13"
    assert_contains "${lines[1]}" "under way"
    assert_lacks "$output" ALARM
    assert_contains "$(tfledger diff prod/doomed)" "still under way"

    touch healthy.open
    client_await healthy 0
    run -0 tfledger history prod/healthy
    assert_contains "${lines[1]}" "+0 ~13 -0 since 1"
    assert_lacks "$output" ALARM
    run -0 tfledger undo prod/healthy --dry-run
    assert_contains "$output" "13 objects of the current version would no longer be tracked"
    assert_contains "$output" "terraform_data.replaced[11] (the address gets another object)"

    touch doomed.open
    client_await doomed 0
    run -0 tfledger diff prod/doomed
    assert_contains "$output" "Resources: 7 removed."
    assert_contains "$output" "Alarm: All 7 resources removed."
    assert_contains "$(tfledger history prod/doomed --limit 1)" "+0 ~0 -7 since 1"
    eventually test -s message
    assert_json "$(<message)" '"\(.state) \(.dropped) \(.resources_before)"' "prod/doomed 7 7"

    scenario operations
}
