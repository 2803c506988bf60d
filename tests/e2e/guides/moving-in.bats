#!/usr/bin/env bats
# docs/guides/moving-in.md, from the clients' own s3 backend. Also a move from a store on disk to S3.

load ../support/e2e
load ../support/guide
load ../support/history

setup() {
    e2e_setup
    service_use minio "$BATS_FILE_TMPDIR/minio"
}

# s3_settings BUCKET KEY: every address that the client could call is MinIO's, and it checks
# nothing else.
s3_settings() {
    cat <<END
    bucket = "$1"
    key    = "$2"
    region = "$AWS_REGION"
    endpoints = { s3 = "$AWS_ENDPOINT_URL", sts = "$AWS_ENDPOINT_URL", iam = "$AWS_ENDPOINT_URL" }
    use_path_style              = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
    skip_region_validation      = true
END
}

versioned_bucket_new() {
    s3_request PUT "$1"
    s3_request PUT "$1?versioning=" --data-binary \
        '<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>'
}

# stack_on_s3 STACK BUCKET KEY
stack_on_s3() {
    mkdir -p "$1"
    printf 'terraform {\n backend "s3" {\n%s\n }\n}\n' "$(s3_settings "$2" "$3")" >"$1/backend.tf"
    echo 'variable "step" {}
resource "terraform_data" "item" { input = var.step }' >"$1/main.tf"
    tf "$1" init >/dev/null
}

# Ten applies in workspace $1, from a stack of that name.
build_history() {
    local step
    stack_on_s3 "$1" old team/app/terraform.tfstate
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

# MinIO applies a bucket's policy only to anonymous callers. So this takes credentials that may do
# everything but what the policy in file $1 denies.
use_policy_of() {
    local policy reply
    policy=$(jq -c 'del(.Statement[].Principal) |
        .Statement += [{Effect: "Allow", Action: "s3:*", Resource: "arn:aws:s3:::*"}]' "$1")
    reply=$(curl -fsS --aws-sigv4 "aws:amz:$AWS_REGION:sts" -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
        -d Action=AssumeRole -d Version=2011-06-15 --data-urlencode "Policy=$policy" "$AWS_ENDPOINT_URL/")
    AWS_ACCESS_KEY_ID=$(grep -oP '<AccessKeyId>\K[^<]+' <<<"$reply")
    AWS_SECRET_ACCESS_KEY=$(grep -oP '<SecretAccessKey>\K[^<]+' <<<"$reply")
    AWS_SESSION_TOKEN=$(grep -oP '<SessionToken>\K[^<]+' <<<"$reply")
    export AWS_SESSION_TOKEN
}

@test "a stack moves in, and the stack that reads its outputs follows it" {
    client_setup
    versioned_bucket_new old-states
    stack_on_s3 network old-states prod/network/terraform.tfstate
    stack_on_s3 app old-states prod/app/terraform.tfstate
    echo 'output "step" { value = var.step }' >network/outputs.tf
    printf 'data "terraform_remote_state" "network" {\n backend = "s3"\n config = {\n%s\n }\n}\n' \
        "$(s3_settings old-states prod/network/terraform.tfstate)" >app/network.tf
    echo 'output "seen" { value = data.terraform_remote_state.network.outputs.step }' >app/outputs.tf
    apply network -var step=1
    export TF_VAR_step=2
    apply network
    apply app
    node_start
    unset TF_HTTP_USERNAME TF_HTTP_PASSWORD
    guide_open guides/moving-in.md
    guide_replace https://state.example.com "$URL"

    # The reader is found although only the bucket has its state.
    assert_json "$(tfledger migrate s3://old-states --only prod/network --dry-run --json)" \
        '[.readers.consumers[] | [.state, .name]]' '[["prod/app","prod/network"]]'
    guide_step 1
    guide_step 2
    apply network -replace terraform_data.item
    for step in 3 4 5 6; do
        guide_step "$step"
    done
    assert_equal "$(tfledger show prod/network)" \
        "$(s3_request GET old-states/prod/network/terraform.tfstate)"

    # A block that still reads the bucket misses a new output, without an error.
    apply network -var step=3
    assert_no_changes app
    apply network
    guide_step 7
    guide_step 8
    apply network -var step=4
    TF_HTTP_PASSWORD=$(tfledger token create app --grant outputs:prod/network --yes --json |
        jq -r .secret) apply app
    assert_equal "$(tf app output -raw seen)" 4

    # A colleague applies from an old branch, and somebody starts a new stack in the bucket.
    cd "$WORK"
    run -1 tfledger migrate s3://old-states --check --only prod/app
    tfledger migrate s3://old-states --only prod/app --yes
    assert_contains "$(tfledger consumers prod/network)" 'prod/app  data.terraform_remote_state.network  http'
    guide_step 9
    [[ $output != *'still read'* ]]
    stack_on_s3 late old-states prod/network/terraform.tfstate
    apply late -var step=9
    state_json 1 | s3_request PUT old-states/new.tfstate --data-binary @-
    before=$(tfledger list --json)
    TFLEDGER_TOKEN=$(tfledger token create cron --grant 'read:*' --yes --json | jq -r .secret) \
        run -1 tfledger migrate s3://old-states --check
    assert_contains "$output" 'ahead of tfledger in 2 of 3 states'
    assert_equal "$(tfledger list --json)" "$before"
    tfledger migrate s3://old-states --only prod/network --only new --force --yes

    guide_step 10
    # The AWS CLI is not installed, so the test sends its request.
    s3_request PUT 'old-states?policy=' --data-binary @closed.json
    use_policy_of closed.json
    eval "$(guide_text 11 | grep -v '^aws ')"
    run -1 apply late -var step=10
    assert_contains "$output" 'StatusCode: 403'
    tfledger migrate s3://old-states --check
    assert_all_steps_ran
}

@test "three workspaces move in from a versioned bucket with all their history, and out again" {
    client_setup
    key=old/team/app/terraform.tfstate
    versioned_bucket_new old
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
