#!/usr/bin/env bats
# Moving from the clients' own s3 backend, and from a store on disk to one on S3.

load support/e2e
load support/history

setup() {
    e2e_setup
    service_use minio "$BATS_FILE_TMPDIR/minio"
}

# Every address that the client could call is MinIO's, and it checks nothing else.
stack_on_s3() {
    mkdir -p "$1"
    cat >"$1/backend.tf" <<END
terraform {
  backend "s3" {
    bucket = "old"
    key    = "team/app/terraform.tfstate"
    region = "$AWS_REGION"
    endpoints = { s3 = "$AWS_ENDPOINT_URL", sts = "$AWS_ENDPOINT_URL", iam = "$AWS_ENDPOINT_URL" }
    use_path_style              = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
    skip_region_validation      = true
  }
}
END
    echo 'variable "step" {}
resource "terraform_data" "item" { input = var.step }' >"$1/main.tf"
    tf "$1" init >/dev/null
}

# Ten applies in workspace $1, from a stack of that name.
build_history() {
    local step
    stack_on_s3 "$1"
    [[ $1 == default ]] || tf "$1" workspace new "$1" >/dev/null
    for step in {1..10}; do
        apply "$1" -var "step=$step" >/dev/null
    done
}

switch_to_tfledger() {
    local address=$URL/state/$2
    printf 'terraform {\n backend "http" {\n address = "%s"\n lock_address = "%s"\n' \
        "$address" "$address" >"$1/backend.tf"
    printf ' unlock_address = "%s"\n }\n}\n' "$address" >>"$1/backend.tf"
    rm -f "$1/.terraform/environment"
    tf "$1" init -reconfigure >/dev/null
}

@test "three workspaces move in from a versioned bucket with all their history, and out again" {
    client_setup
    key=old/team/app/terraform.tfstate
    s3_request PUT old
    s3_request PUT 'old?versioning=' --data-binary \
        '<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>'
    builders=()
    for workspace in default dev prod; do
        build_history "$workspace" 3>&- &
        builders+=($!)
    done
    for builder in "${builders[@]}"; do
        wait "$builder"
    done
    # An old accident: another stack's state overwrote this one.
    s3_request GET "$key" >good
    state_json 99 foreign | s3_request PUT "$key" --data-binary @-
    s3_request PUT old/team/notes.txt --data-binary 'not a state'
    s3_request GET 'old?versions=' >listed
    in_bucket=$(grep -o '<Version>' listed | wc -l)
    in_bucket=$((in_bucket - $(sed 's/<Version>/\n&/g; s/<DeleteMarker>/\n/g' listed |
        grep -cE '^<Version>.*(tflock|notes.txt)</Key>')))
    ((in_bucket > 30))

    node_start_empty whole
    run -0 tfledger migrate s3://old/team --dry-run
    assert_contains "$(grep notes.txt <<<"$output")" 'not a JSON object'
    run -0 tfledger migrate s3://old/team --yes --json
    assert_json "$(tfledger list --json)" '[.states[].name] | sort' \
        '["team/app","team/app/dev","team/app/prod"]'
    expected=$(all_history)
    assert_equal "$(wc -l <<<"$expected")" "$in_bucket"
    assert_equal "$(s3_request GET 'old?versions=')" "$(<listed)"

    # The hold keeps the run from finishing before it is killed.
    node_start_empty killed
    api LOCK /state/team/app/prod --data-binary "$(lock_json hold)"
    tfledger migrate s3://old/team --yes >/dev/null 2>&1 3>&- &
    eventually test -e 'killed/states/team%2Fapp/versions/0000000001.zst'
    kill -KILL $! || true
    wait $! || true
    api UNLOCK /state/team/app/prod --data-binary "$(lock_json hold)"
    tfledger migrate s3://old/team --yes
    assert_equal "$(all_history)" "$expected"

    tfledger export exported --all
    node_start_empty restored
    tfledger migrate exported --yes
    assert_equal "$(all_history)" "$expected"

    lineage=$(tf dev state pull | jq -r .lineage)
    switch_to_tfledger dev team/app/dev
    assert_no_changes dev -var step=10
    before=$(head_version team/app/dev)
    apply dev -var step=11
    assert_json "$(api GET /v1/states/team/app/dev)" '[.kind, .lineage]' "[\"write\",\"$lineage\"]"
    tfledger rollback team/app/dev $((before - 1)) --yes
    assert_no_changes dev -var step=9

    assert_json "$(tfledger show team/app)" .lineage foreign
    before=$(head_version team/app)
    tfledger show team/app $((before - 1)) | cmp - good
    tfledger rollback team/app $((before - 1)) --yes
    switch_to_tfledger default team/app
    assert_no_changes default -var step=10
}

@test "a store moves from disk to S3 with its chain, tokens and purges, and without its key" {
    tfledger key new keys
    node_start main --key-file keys
    for serial in 1 2 3; do
        assert_equal "$(post_state prod/app "$serial")" 200
    done
    token=$(tfledger token create ci --grant 'read:*' --yes --json | jq -r .secret)
    copy=(--store s3://tfstate/new)

    run -0 tfledger migrate "$STORE_URL" "${copy[@]}" --dry-run
    assert_contains "$output" '4 would be added'
    run -2 tfledger migrate "$STORE_URL" "${copy[@]}" --prefix old --yes
    assert_contains "$output" 'neither renames nor replaces'
    run -1 tfledger list "${copy[@]}"
    tfledger migrate "$STORE_URL" "${copy[@]}" --yes

    tfledger purge prod/app 1 --reason leaked --yes
    assert_equal "$(post_state prod/app 4)" 200
    tfledger checkpoint >heads
    run -0 --separate-stderr tfledger migrate store "${copy[@]}" --yes --json
    assert_json "$output" '[.added, .replaced, .problems]' '[2,1,[]]'
    tfledger verify "${copy[@]}" --key-file keys --against heads

    node_launch new serve "${copy[@]}" --locks "file:$WORK/locks" --key-file keys
    assert_equal "$(TFLEDGER_TOKEN=$token tfledger show prod/app)" "$(state_json 4)"
    assert_equal "$(status_of GET '/state/prod/app?version=1')" 410

    # Into a running server, a store is imported.
    node_start_empty renamed
    run -1 tfledger migrate s3://tfstate/new --prefix old --yes
    assert_contains "$output" --key-file
    tfledger migrate s3://tfstate/new --prefix old --key-file keys --yes
    assert_json "$(tfledger history old/prod/app --json)" '[.versions[].serial]' '[4,3,2]'
}
