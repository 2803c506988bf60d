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
    tfledger show sealed | cmp - "$samples/tofu-1.11.5-plain.tfstate"
    assert_equal "$(status_of GET '/state/prod/app?version=2')" 410
    assert_equal "$(TFLEDGER_TOKEN=$(<reader-token) status_of GET /state/prod/app)" 200

    tfledger rollback prod/app 1 --yes
    tfledger verify --against checkpoint
}
