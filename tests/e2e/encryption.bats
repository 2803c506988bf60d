#!/usr/bin/env bats
# Encryption at rest, on MinIO and Redis.
# for-each: STORE=s3

load support/e2e

FIRST=states/app/versions/0000000001.zst

newest_key() {
    tail -n 1 "$1" | cut -d ' ' -f 1
}

# Saves every object of the store, and what zstd makes of it from each frame's magic number on.
dump_store() {
    local key count=0 offset
    rm -rf dump && mkdir dump
    for key in $(s3_request GET tfstate | grep -oP "(?<=<Key>)test-$BATS_TEST_NUMBER/\K[^<]+"); do
        count=$((count + 1))
        store_object "$key" >"dump/$count"
        while read -r offset; do
            tail -c "+$((offset + 1))" "dump/$count" | zstd -dq >>"dump/$count.unpacked" || true
        done < <(LC_ALL=C grep -obaP '\x28\xb5\x2f\xfd' "dump/$count" | cut -d : -f 1)
    done
    ((count > 2)) || fail "the listing shows only $count objects"
}

# Applies with one secret, is refused with another, rolls back, and leaves a lock in Redis.
write_secrets() {
    stack_new app app
    echo 'output "password" { value = "marker-in-state" }' >app/secret.tf
    apply app
    tfledger rollback app "$(head_version app)" --yes
    assert_equal "$(post_state app 99 other marker-in-refusal)" 412
    api LOCK /state/app -d "$(lock_json held-lock)"
    redis-cli -u "$REDIS_URL" config set rdbcompression no repl-diskless-sync-delay 0
    redis-cli -u "$REDIS_URL" --rdb redis.rdb
    grep -qa held-lock redis.rdb
    api UNLOCK /state/app
}

markers_found() {
    dump_store
    grep -rahoE 'marker-in-(state|refusal)' dump redis.rdb nodes home | sort -u | xargs
}

@test "a secret is nowhere in the bucket, Redis or the log, and the key file alone recovers it" {
    client_setup
    tfledger key new keys
    node_start main --key-file keys
    write_secrets
    assert_no_changes app
    assert_equal "$(markers_found)" ""
    tfledger show app >state.json
    run -1 grep -ra -e "$(sha256sum <state.json | cut -c 1-64)" -e '"salt"' dump
    run -1 grep -ra "$(tail -n 1 keys | cut -d ' ' -f 2)" dump redis.rdb nodes
    run -0 tfledger verify
    node_stop

    tfledger show app --store "$STORE_URL" --key-file keys | cmp - state.json
    run -0 tfledger show app --refusal 1 --store "$STORE_URL" --key-file keys
    assert_contains "$output" marker-in-refusal
    run -0 tfledger verify --store "$STORE_URL" --key-file keys
    run -1 tfledger verify --store "$STORE_URL" --json
    assert_json "$output" '[.findings[].kind] | unique' '["key_missing"]'
    assert_contains "$output" "Its record was checked, and its body was not"
}

@test "the same search finds the secrets with encryption off, until rekey takes them in" {
    client_setup
    node_start
    write_secrets
    assert_equal "$(markers_found)" "marker-in-refusal marker-in-state"
    tfledger key new keys
    run -2 tfledger rekey --store "$STORE_URL" --wait 2s --key-file keys </dev/null
    run ! store_object encryption.json

    run -1 serve_briefly "${STORE_ARGS[@]}" --key-file keys
    assert_contains "$output" "rekey --authenticate"
    run -0 tfledger rekey --authenticate --store "$STORE_URL" --wait 2s --key-file keys --yes
    assert_contains "$output" "versioning"
    assert_equal "$(markers_found)" ""
    assert_equal "$(status_of GET /readyz)" 503
    node_stop
    node_start main --key-file keys
    assert_no_changes app
    run -0 tfledger verify
}

@test "the documented recipe decrypts an object, and zstd alone fails" {
    require_program node
    tfledger key new keys
    node_start main --key-file keys
    assert_equal "$(post_state app 1)" 200
    tfledger key new keys
    store_object "$FIRST" >object.zst
    sed -n '/^\/\/ decrypt.js/,/^`/p' "$ROOT/docs/reference/format.md" | sed '$d' >decrypt.js

    node decrypt.js keys object.zst | zstd -d | cmp - <(state_json 1)
    run -1 zstd -d object.zst
    [[ ! -e object ]]
}

@test "a missing or wrong key is named, and stops a node at its start" {
    tfledger key new keys
    tfledger key new other
    node_start main --key-file keys
    assert_equal "$(post_state app 1)" 200
    for flags in "" --key-file=other; do
        run -1 serve_briefly "${STORE_ARGS[@]}" ${flags:+"$flags"}
        assert_contains "$output" "encrypted with key $(newest_key keys)"
        run -1 tfledger show app --store "$STORE_URL" ${flags:+"$flags"}
        assert_contains "$output" "encrypted with key $(newest_key keys)"
    done
    run -1 tfledger rekey --store "$STORE_URL" --wait 2s --key-file other --yes
    run -2 serve_briefly "${STORE_ARGS[@]}" --key-file absent
    assert_json "$(tfledger history app --store "$STORE_URL" --json)" '.versions[0].serial' 1
    assert_json "$(tfledger list --store "$STORE_URL" --json)" '.states[0].name' app
    run -1 timeout 20 tfledger lockd "${STORE_ARGS[@]}" --listen 127.0.0.1:0
    node_launch locker lockd "${STORE_ARGS[@]}" --key-file keys
    api LOCK /state/app -d "$(lock_json mine)"
}

@test "after a key is lost, a write that may repeat the head is kept, and a newer one is taken" {
    tfledger key new lost
    node_start main --key-file lost
    assert_equal "$(post_state app 1)" 200
    node_stop
    s3_request DELETE "${STORE_URL#s3://}/encryption.json"
    tfledger key new keys
    run -1 tfledger rekey --authenticate --store "$STORE_URL" --wait 2s --key-file keys --yes
    assert_contains "$output" "version 1 of app is encrypted with key $(newest_key lost)"
    node_start main --key-file keys

    assert_equal "$(status_of GET /state/app)" 500
    assert_json "$(<reply)" .error key_missing
    assert_equal "$(post_state app 1)" 500
    assert_json "$(<reply)" '[.error, .refusal]' '["key_missing",1]'
    tfledger adopt app 1 --yes
    tfledger show app | cmp - <(state_json 2)
    assert_equal "$(post_state app 3)" 200
}

@test "keys rotate beside running nodes, and the old one can then be dropped" {
    tfledger key new keys
    old=$(newest_key keys)
    node_start a --key-file keys
    assert_equal "$(post_state app 1)" 200
    tfledger key new keys
    node_start b --key-file keys
    assert_equal "$(post_state app 2)" 200
    assert_contains "$(store_object "${FIRST/1.zst/2.zst}" | tr -cd '[:print:]')" "$(newest_key keys)"

    run -0 tfledger rekey --store "$STORE_URL" --wait 2s --key-file keys --yes
    assert_contains "$output" "2 read, 1 re-encrypted"
    # Only now, since a read adds objects of its own, which the node must put under the new key.
    node_use a
    tfledger show app | cmp - <(state_json 2)
    assert_contains "$output" "Key $old is no longer needed for the states that the store lists"
    # A key file may be a pipe, which can be read only once.
    assert_json "$(tfledger rekey --store "$STORE_URL" --wait 2s --key-file <(cat keys) --yes --json)" \
        '[.rewritten, .unneeded_keys]' "[0,[\"$old\"]]"
    assert_equal "$(post_state app 3)" 200
    sed -i "/^$old/d" keys
    tfledger show app --store "$STORE_URL" --key-file keys | cmp - <(state_json 3)
    tfledger show app 1 --store "$STORE_URL" --key-file keys | cmp - <(state_json 1)
    run -0 tfledger verify
}

@test "a key file that every user can read is warned of" {
    tfledger key new keys
    node_start main --key-file keys
    run -1 grep key_file_exposed nodes/main/log
    node_stop
    chmod 644 keys
    node_start main --key-file keys
    assert_contains "$(node_log)" key_file_exposed
    run -0 tfledger verify --store "$STORE_URL" --key-file keys
    assert_contains "$output" "every user may read the key file keys"
}

@test "key new keeps every key, also through a link and beside other runs" {
    tfledger key new keys
    ln -s keys link
    cp keys before
    printf '%s\n' keys link keys link keys link | xargs -P 6 -n 1 tfledger key new
    assert_equal "$(grep -c '^[0-9a-f]' keys) $(stat -c %a keys)" "7 600"
    [[ -L link ]]
    cmp -n "$(stat -c %s before)" before keys

    echo "my notes" >notes
    run -1 tfledger key new notes
    assert_contains "$output" "line 1"
    assert_equal "$(<notes)" "my notes"
}
