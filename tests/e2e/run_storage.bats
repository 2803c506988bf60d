#!/usr/bin/env bats
# What a real run leaves in the store, and the commands that look after a store.
# for-each: CLIENT=tofu STORE=file

load support/e2e
load support/runs

# How many of the runs' objects unpack to something with the marker.
plain_markers() {
    local object count=0
    for object in "${STORE_URL#file:}"/states/*/run*/*.zst; do
        if { cat "$object" && zstd -dc "$object" | gzip -dcf; } 2>/dev/null | grep -a marker- >/dev/null; then
            count=$((count + 1))
        fi
    done
    echo "$count"
}

@test "rekey, verify, checkpoint, copy, export and purge cover a run" {
    runs_start
    agent_start
    cloud_stack_new app cloud 'name = "app"'
    printf 'variable "word" {}\noutput "word" { value = var.word }\n# marker-in-file\n' >app/word.tf
    tf app apply -auto-approve -var word=marker-in-variable
    cloud_stack_new draft cloud 'name = "draft"'
    tf draft plan
    agent_stop
    reads=$(tfledger audit acme/app --kind read --json)
    assert_json "$reads" '["bundle run", "variables run", "log_address cloud", "log signed_address"]
        - [.entries[] | "\(.what) \(.way)"]' '[]'
    tfledger checkpoint >heads
    assert_equal "$(grep -oE '/run(s|-files|-logs)' heads | sort -u | xargs)" \
        "/run-files /run-logs /runs"
    node_stop

    # The variables, the configuration, the plan and the logs.
    (($(plain_markers) >= 4))
    tfledger key new keys
    tfledger rekey --authenticate --wait 2s --store "$STORE_URL" --key-file keys --yes
    assert_equal "$(plain_markers)" 0

    tfledger migrate "$STORE_URL" --store "file:$WORK/copy" --yes
    tfledger verify --store "file:$WORK/copy" --key-file keys --against heads
    assert_equal "$(tfledger audit acme/app --kind read --json --store "file:$WORK/copy" --key-file keys)" "$reads"
    # The queue of a node that has served the copy may lack the runs that are copied next.
    echo '{"listed":{},"recent":{}}' >copy/run-queue.json
    tfledger migrate "$STORE_URL" --store "file:$WORK/copy" --yes
    assert_equal "$(cat copy/run-queue.json)" '{}'
    tfledger export saved --all --store "file:$WORK/copy" --key-file keys
    assert_json "$(cat saved/runs/acme%2Fdraft/0000000001.json)" .kind plan
    run -0 cat saved/runs/acme%2Fapp/0000000001.json
    assert_json "$output" '[.status, .versions, (.plan_log, .apply_log | test("marker-in-variable"))]' \
        '["applied",[1],true,true]'

    runs_start main --key-file keys
    assert_equal "$(post_state acme/app 9 other x)" 412
    assert_lacks "$(tfledger purge acme/app --refusal 1 --dry-run)" "run 1"
    assert_contains "$(tfledger run purge acme/app --unused --yes)" "Uploads removed: 0."
    tfledger rollback acme/app 1 --yes
    assert_contains "$(tfledger purge acme/app 1 --yes)" "run 1: its plan, logs"
    tfledger purge acme/app --refusal 1 --yes
    tfledger verify --against heads
    tfledger export later --all
    tfledger export saved
    for folder in later saved; do
        assert_json "$(cat "$folder/runs/acme%2Fapp/0000000001.json")" '[.plan_log, has("missing")]' '[null,true]'
    done
    node_stop
    tfledger migrate "$STORE_URL" --store "file:$WORK/copy" --yes
    tfledger verify --store "file:$WORK/copy" --key-file keys
    run -1 grep -ra TFLCRYPT copy/states/acme%2Fapp/run{s,-files,-logs}
}
