#!/usr/bin/env bats
# Finding an accident with diff, and mending it with restore and undo, with a real client.
# for-each: CLIENT=tofu,terraform

load support/e2e

setup() {
    e2e_setup
    client_setup
    node_start
    mkdir -p app/part
    echo 'resource "terraform_data" "inner" { input = sensitive("hush") }' >app/part/main.tf
    cat >app/more.tf <<'END'
variable "note" { default = 0 }
resource "terraform_data" "note" { input = var.note }
resource "terraform_data" "keyed" {
  for_each = toset(["a b", "q\"\\", "$${x}%%{y}", "é<\t\u001b\u202e"])
}
module "part" {
  source   = "./part"
  for_each = toset(["a.b"])
}
END
    stack_new app app
    apply app
}

@test "a state rm two applies ago is mended with restore, and undo takes back an apply" {
    good=$(head_version app)
    run -0 tfledger diff app 0 --json
    assert_equal "$(jq -r '.changes[] | select(.kind != "output") | .address' <<<"$output" | sort)" \
        "$(tf app state list | sort)"
    run -0 tfledger diff app 0 --values
    assert_contains "$output" '+ input: "item-1"'
    assert_lacks "$output" hush
    assert_lacks "$output" $'\e'
    assert_contains "$(tfledger diff app 0 --reveal)" hush
    assert_contains "$(tfledger events app)" "reveal of nothing to version $good"

    tf app state rm 'terraform_data.item[1]' 'terraform_data.keyed["a b"]' module.part
    assert_contains "$(tfledger diff app)" '- module.part["a.b"].terraform_data.inner'
    apply app -var note=1 -target terraform_data.note
    apply app -var note=2 -target terraform_data.note

    head=$(head_version app)
    run -0 tfledger restore app module.part --from "$good" --dry-run
    assert_contains "$output" '+ module.part["a.b"].terraform_data.inner'
    assert_equal "$(head_version app)" "$head"
    for address in module.part terraform_data.item 'terraform_data.keyed["a b"]'; do
        tfledger restore app "$address" --from "$good" <<<y
    done
    assert_contains "$(tfledger history app)" "restore of module.part from $good"
    assert_no_changes app -var note=2

    apply app -var note=2 -var items=4
    run -0 tfledger undo app --yes
    assert_contains "$output" "- terraform_data.item[3]"
    assert_contains "$output" "the record, not the infrastructure"
    assert_no_changes app -var note=2
}
