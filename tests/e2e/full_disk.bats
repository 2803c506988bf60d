#!/usr/bin/env bats
# A small file system that really is full, with the store, the locks and the index on it.

load support/e2e

# Mounts it in a namespace of its own, and reaches it as $DISK through the process that holds that.
setup() {
    e2e_setup
    mkdir disk
    unshare -rm mount -t tmpfs none disk || skip "this system allows no user namespaces"
    (
        process_close_inherited
        exec unshare -rm sh -c 'mount -t tmpfs -o size=8m none disk && touch mounted && exec sleep 300'
    ) </dev/null >/dev/null 2>&1 &
    HOLDER=$!
    DISK=/proc/$HOLDER/root$WORK/disk
    eventually test -e mounted
}

teardown() {
    local status=0
    e2e_teardown || status=1
    [[ -z ${HOLDER:-} ]] || process_end "$HOLDER" TERM
    return "$status"
}

serve() {
    node_launch main serve --store "file:$DISK/store" --create --index-dir "$DISK/index" --wait 1s
}

# Gives the status. The state takes about 150 KB of the disk.
write_version() {
    printf '{"version":4,"serial":%d,"lineage":"a","note":"%s"}' \
        "$1" "$(head -c 150000 /dev/urandom | base64 -w 0)" >state
    status_of POST /state/app --data-binary @state
}

fill_disk() {
    run ! dd if=/dev/zero of="$DISK/filler" bs=4096 oflag=append conv=notrunc
    assert_contains "$output" "No space left"
}

@test "purge and prune free a full disk, also after a restart, and again when it fills up again" {
    serve
    for serial in 1 2 3 4 5 6 7 8; do
        assert_equal "$(write_version "$serial")" 200
    done
    fill_disk
    assert_equal "$(write_version 9)" 503
    node_stop
    fill_disk
    serve

    fill_disk
    tfledger purge app 1 --yes
    for keep in 6 5 4; do
        fill_disk
        tfledger prune --keep-versions "$keep" --yes
    done
    fill_disk
    tfledger prune --keep-versions 2 --yes
    assert_equal "$(status_of GET '/state/app?version=6')" 410
    assert_equal "$(write_version 9)" 200
    assert_equal "$(stat -c %s "$DISK/store/.tmp/reserve")" 1048576
    tfledger verify
}
