#!/usr/bin/env bats
# The steps of docs/guides/reshape.md, and what real clients say at the old name.
# for-each: CLIENT=tofu,terraform

load ../support/e2e
load ../support/cloud
load ../support/guide

# assert_told_new_name STACK ARGS...: the client fails, and its user can read the new name.
assert_told_new_name() {
    run -1 tf "$@"
    assert_contains "$(tr -s ' \n│' ' ' <<<"$output")" "prod/net was renamed to prod/network"
}

@test "a renamed stack plans no changes, and a stale branch creates nothing" {
    client_setup
    node_start
    stack_new net prod/net
    apply net
    cp -r "$WORK/net" "$WORK/stale"
    stack_new app prod/app
    printf '%s\n' 'data "terraform_remote_state" "net" {' 'backend = "http"' \
        "config = { address = \"$URL/state/prod/net\" }" '}' >"$WORK/app/net.tf"
    apply app
    tfledger token create ci --grant write:prod/net

    cd "$WORK/net"
    guide_open guides/reshape.md "Rename a state"
    guide_replace backend.tf main.tf
    guide_step 1
    guide_step 2
    assert_all_steps_ran

    assert_told_new_name stale apply -auto-approve
    assert_told_new_name stale plan -lock=false
    assert_told_new_name app plan
    rm -r "$WORK/stale/.terraform"
    assert_told_new_name stale init
    tfledger migrate "$STORE_URL" --store "file:$WORK/copy" --yes
    tfledger export prod/ "$WORK/export" --all
    tfledger checkpoint >"$WORK/checkpoint"

    tfledger mv prod/network prod/net --yes
    tf stale init
    assert_no_changes stale
    tfledger verify --against "$WORK/checkpoint"
    tfledger migrate "$STORE_URL" --store "file:$WORK/copy" --yes
    assert_equal "$(tfledger show prod/net 1 --store "file:$WORK/copy")" "$(tfledger show prod/net 1)"
}

@test "cloud {} is told the new name, and plans no changes under it" {
    cloud_start
    cloud_stack_new net cloud 'name = "net"'
    apply net
    tfledger mv acme/net acme/network --yes
    for command in plan init; do
        run -1 tf net "$command"
        assert_contains "$(tr -s ' \n│' ' ' <<<"$output")" "acme/net was renamed to acme/network"
    done
    cloud_stack_new network cloud 'name = "network"'
    assert_no_changes network
}

# stack_add_db STACK NAME: a module with a secret, checks, keys and dependencies.
stack_add_db() {
    mkdir -p "$WORK/module"
    cat >"$WORK/module/main.tf" <<'END'
provider "terraform" { alias = "own" }

resource "terraform_data" "main" {
  provider = terraform.own
  input    = sensitive("hunter2-secret")
  lifecycle {
    postcondition {
      condition     = self.id != ""
      error_message = "It has no id."
    }
  }
}

resource "terraform_data" "user" {
  for_each = toset(["a.b", "c\"]"])
  input    = terraform_data.main.id
}
END
    echo "module \"$2\" { source = \"../module\" }" >"$WORK/$1/db.tf"
    tf "$1" init >/dev/null
}

@test "a module is split off and joined again, and each plan shows no changes" {
    client_setup
    node_start
    stack_new app prod/app
    stack_new db prod/db
    sed -i '/^variable/,$d' "$WORK/db/main.tf"
    stack_add_db app db
    apply app

    cd "$WORK"
    guide_open guides/reshape.md "Split or join states"
    guide_step 1
    [[ $output != *Warning* ]] || fail "the move warns: $output"
    run -1 tfledger undo prod/db --yes
    assert_contains "$output" "neither state. To move it back, run: tfledger move prod/db module.db prod/app"
    guide_step 2
    guide_step 3
    assert_all_steps_ran
    assert_no_changes db

    tfledger move prod/app module.db prod/db --as module.store --yes
    rm app/db.tf
    stack_add_db db store
    assert_no_changes app
    assert_no_changes db
    run -0 tfledger blame prod/db module.store.terraform_data.main
    assert_contains "$output" "In prod/app, as module.db.terraform_data.main:"
    assert_contains "$output" "In prod/db, as module.db.terraform_data.main:"
    tf db destroy -auto-approve
    tfledger verify
}
