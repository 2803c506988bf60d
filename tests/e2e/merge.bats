#!/usr/bin/env bats
# Merging a refused write and reverting an old operation, with a real client.
# for-each: CLIENT=tofu,terraform

load support/e2e

setup() {
    e2e_setup
    client_setup
    node_start
    stack_new ann app
    cp -a ann bob
}

# resource STACK NAME [INPUT]: a new input replaces it.
resource() {
    echo "resource \"terraform_data\" \"$2\" { triggers_replace = \"${3:-}\" }
output \"$2\" { value = terraform_data.$2.id }" >"$1/$2.tf"
}

# Bob applies while Ann's apply is running, after her lock was forced.
race() {
    stack_add_gate ann
    client_start ann apply -auto-approve
    gate_await
    tfledger unlock app --yes
    apply bob
    gate_open
    client_await ann 1
}

newest_refusal() {
    tfledger refusals app --json | jq '[.refusals[].id] | max'
}

# id_of NAME [FLAG...]: in the current version, or in what the flags of `show` select.
id_of() {
    tfledger show app "${@:2}" | jq -r ".resources[] | select(.name == \"$1\").instances[0].attributes.id"
}

@test "two applies that raced past a forced unlock are merged, and a conflict waits for a decision" {
    resource ann shared
    apply ann
    resource ann from_ann
    resource ann shared ann
    resource bob from_bob
    resource bob shared bob
    race
    refusal=$(newest_refusal)
    head=$(head_version app)
    anns=$(id_of shared --refusal "$refusal")
    bobs=$(id_of shared)

    run -1 tfledger merge app "$refusal" --yes
    assert_contains "$output" '! terraform_data.shared: both sides changed it'
    run -2 tfledger merge app "$refusal" --yes --theirs terraform_data.shard
    assert_contains "$output" 'Did you mean terraform_data.shared?'
    assert_equal "$(head_version app)" "$head"

    run -0 tfledger merge app "$refusal" --yes --theirs terraform_data.shared --theirs output.shared
    assert_contains "$output" "with the id $bobs will be untracked"
    assert_equal "$(id_of shared)" "$anns"
    assert_contains "$(tfledger history app)" "merge of $refusal"
    cp bob/from_bob.tf ann/
    assert_no_changes ann
}

@test "two first applies that raced are merged" {
    resource ann from_ann
    echo 'resource "terraform_data" "from_bob" {}' >bob/from_bob.tf
    echo 'variable "items" { default = 0 }' >bob/items_override.tf
    race

    run -1 tfledger merge app "$(newest_refusal)" --yes
    assert_contains "$output" errored.tfstate
    assert_equal "$(status_of POST '/state/app?ID=none' --data-binary @ann/errored.tfstate)" 410
    tfledger merge app "$(newest_refusal)" --yes --base 0 --theirs output.ids
    cp bob/from_bob.tf ann/
    assert_no_changes ann
}

@test "an old state rm is reverted under three later applies" {
    resource ann db
    apply ann
    id=$(id_of db)
    tf ann state rm terraform_data.db 'terraform_data.item[0]'
    removal=$(head_version app)
    for name in one two three; do
        resource ann "$name"
        apply ann -target "terraform_data.$name"
    done

    run -0 tfledger revert app "$removal" --dry-run
    assert_contains "$output" 'Resources: 2 added.'
    assert_equal "$(head_version app)" $((removal + 3))
    tfledger revert app "$removal" <<<y
    assert_contains "$(tfledger history app)" "revert of $removal"
    assert_equal "$(id_of db)" "$id"
    assert_no_changes ann
}
