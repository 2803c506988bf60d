#!/usr/bin/env bats
# Stores that releases wrote. Add one for each format, and never write one again.

load support/e2e

@test "a store of format 1 opens whole, and takes further writes" {
    samples=$ROOT/tests/samples
    cp -r "$samples/store-format1/." .
    chmod -R go= .
    node_start main --key-file keys
    tfledger verify --against checkpoint

    assert_json "$(tfledger history prod/app --json)" '[.versions[].kind]' '["rollback","adopt","write"]'
    assert_json "$(tfledger history prod/app --json)" '.versions[2].pinned' true
    tfledger show prod/app 1 | cmp - "$samples/terraform-1.15.5-plain.tfstate"
    tfledger show prod/app --refusal 1 | cmp - "$samples/tofu-1.11.5-plain.tfstate"
    assert_json "$(tfledger refusals prod/app --json)" '.refusals[0].decision | [.how, .version]' '["adopt",2]'
    tfledger show sealed | cmp - "$samples/tofu-1.11.5-plain.tfstate"
    assert_equal "$(status_of GET '/state/prod/app?version=2')" 410
    assert_equal "$(TFLEDGER_TOKEN=$(<reader-token) status_of GET /state/prod/app)" 200

    tfledger rollback prod/app 1 --yes
    tfledger verify --against checkpoint
}

@test "refusals of format 1 stay cleared, or go on waiting until they are dismissed" {
    cp -r "$ROOT/tests/samples/store-format1-refusals" store
    chmod -R go= store
    node_start
    tfledger rollback app 1 --yes
    assert_json "$(tfledger refusals app --json)" '[.refusals[] | [.id, .waiting, .decision.how]]' \
        '[[2,true,null],[1,false,"cleared"]]'
    assert_contains "$(tfledger list)" "1 waiting"
    tfledger mv app renamed --yes
    assert_json "$(tfledger refusals renamed --json)" '[.refusals[].waiting]' '[true,false]'
    tfledger mv renamed app --yes

    assert_contains "$(tfledger dismiss app 2 --dry-run)" "tracks every object"
    assert_contains "$(tfledger why app)" "Status:  waiting"
    tfledger dismiss app 2 --yes
    assert_contains "$(tfledger refusals app)" "dismiss by admin at"
    assert_lacks "$(tfledger list)" waiting
}

@test "a store of format 1 moves over to authenticated records, and then takes no other" {
    cp -r "$ROOT/tests/samples/store-format1/." .
    chmod -R go= .
    cp keys old-keys
    token=store/system/tokens/0000000001.zst
    cp "$token" old-token
    node_start main --key-file keys
    assert_contains "$(node_log)" records_unauthenticated

    tfledger rekey --authenticate --store "$STORE_URL" --key-file keys --wait 2s --yes
    assert_json "$(<store/tfledger.json)" .format 2
    tfledger rollback prod/app 1 --yes
    tfledger verify --against checkpoint
    assert_equal "$(status_of GET '/state/prod/app?version=2')" 410
    assert_equal "$(TFLEDGER_TOKEN=$(<reader-token) status_of GET /state/prod/app)" 200
    node_stop
    run -1 serve_briefly "${STORE_ARGS[@]}" --key-file old-keys
    assert_contains "$output" "does not say so"

    cp old-token "$token"
    cp "$ROOT"/tests/samples/store-format1/store/*.json store
    node_start main --key-file keys
    assert_equal "$(TFLEDGER_TOKEN=$(<reader-token) status_of GET /state/prod/app)" 401
    run -1 tfledger verify --json
    assert_json "$output" '[.findings[] | [.kind, .key]]' "[[\"forged\",\"${token#store/}\"]]"
}
