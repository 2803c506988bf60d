#!/usr/bin/env bats
# Pushing the wrong state, and undoing an accident, with a real client.
# for-each: CLIENT=tofu,terraform STORE=file,s3

load support/e2e

setup() {
    e2e_setup
    client_setup
    node_start
    stack_new app app
}

# assert_push_is_refused FILE STATUS ERROR WORD: state `app` is untouched, and `why` has WORD.
assert_push_is_refused() {
    local head
    head=$(head_version app)
    tfledger show app >before.tfstate

    run -1 tf app state push -force "$WORK/$1"
    assert_contains "$output" "HTTP error: $2"
    assert_equal "$(head_version app)" "$head"
    tfledger show app | cmp - before.tfstate

    run -0 tfledger refusals app --json
    assert_json "$output" '[.refusals[] | .error, .head]' "[\"$3\",$head]"
    refusal=$(jq -r '.refusals[0].id' <<<"$output")
    run -0 tfledger why app
    assert_contains "$output" "$4"
    assert_contains "$output" "tfledger adopt app $refusal"
}

# Adopting that refusal makes the content of file $1 current, under a higher serial.
assert_adopt_makes_current() {
    tfledger adopt app "$refusal" --yes
    run -0 tf app state pull
    assert_json "$output" '[.lineage, .outputs]' "$(jq -c '[.lineage, .outputs]' "$1")"
    assert_json "$output" ".serial > $(jq .serial before.tfstate)" true
    assert_json "$(tfledger history app --json)" '.versions[0] | [.kind, .from_refusal]' \
        "[\"adopt\",$refusal]"
}

@test "pushing another stack's state gets 412, and adopt makes it current" {
    apply app
    stack_new other other
    apply other -var items=5
    tf other state pull >other.tfstate

    assert_push_is_refused other.tfstate 412 lineage_mismatch lineage
    assert_adopt_makes_current other.tfstate
    assert_no_changes app -var items=5
}

@test "pushing an older state gets 409, and adopt makes it current" {
    apply app -var items=1
    tf app state pull >older.tfstate
    apply app -var items=2
    apply app -var items=3

    assert_push_is_refused older.tfstate 409 stale_serial serial
    assert_adopt_makes_current older.tfstate
    assert_no_changes app -var items=1
}

@test "a rollback undoes a destroy, and the plans saved before it are stale" {
    apply app
    good=$(head_version app)
    ids=$(tf app output -json ids)
    tf app plan -var items=3 -out=before-destroy
    tf app destroy -auto-approve
    tf app plan -out=after-destroy

    tfledger rollback app "$good" --yes
    assert_no_changes app
    assert_equal "$(tf app output -json ids)" "$ids"

    for plan in before-destroy after-destroy; do
        run -1 tf app apply "$plan"
        assert_contains "$output" "Saved plan is stale"
    done
    run -0 apply app -var items=3
    assert_contains "$output" "1 added, 0 changed, 0 destroyed"
}

@test "a rollback undoes a delete" {
    apply app
    good=$(head_version app)
    tfledger delete app --force --yes
    run -2 tf app plan -detailed-exitcode
    assert_contains "$output" "2 to add"

    tfledger rollback app "$good" --yes
    assert_no_changes app
}
