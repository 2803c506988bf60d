#!/usr/bin/env bats
# The Debian package, installed into a scratch root.
# for-each: FLAVOUR=release

load ../e2e/support/e2e
load support/installed

setup_file() {
    require_program dpkg-shlibdeps systemd-sysusers lychee
    make -s -C "$ROOT" deb "DEB_DIR=$BATS_FILE_TMPDIR"
}

setup() {
    installed_setup
    PACKAGE=$(echo "$BATS_FILE_TMPDIR"/tfledger_*.deb)
    SYSTEM=$WORK/system
    DATA=$SYSTEM/var/lib/tfledger
    mkdir -p "$SYSTEM"/var/lib/dpkg/{info,updates}
    touch "$SYSTEM/var/lib/dpkg/status"
    scratch_dpkg --install "$PACKAGE" >install.out
}

teardown() {
    installed_teardown
}

# The libraries are the real system's, which the scratch root does not know of.
scratch_dpkg() {
    PATH=$PATH:/usr/sbin:/sbin dpkg "--root=$SYSTEM" "--log=$WORK/dpkg.log" --force-not-root \
        --force-script-chrootless --force-depends "$@"
}

# Sets `command` to the arguments that the unit gives, with its paths moved to the scratch root.
use_service() {
    sed -i "s|/var/lib/|$SYSTEM&|" "$SYSTEM/etc/tfledger/tfledger.ini"
    read -ra command < <(sed -n "s|/etc/|$SYSTEM&|; s|^ExecStart=\"/usr/bin/tfledger\"||p" \
        "$SYSTEM/usr/lib/systemd/system/tfledger.service")
    use_installed "$SYSTEM/usr/bin/tfledger" "$(grep ^tfledger: "$SYSTEM/etc/passwd" | cut -d : -f 3,4)"
}

data_digest() {
    find "$DATA" -type f -exec sha256sum {} + | sort
}

@test "the package serves an apply as it comes, and no upgrade, removal or purge loses it" {
    local command before
    assert_contains "$(<install.out)" "export TFLEDGER_CONFIG=/etc/tfledger/tfledger.ini"
    assert_equal "$(stat -c %a "$DATA" "$SYSTEM/etc/tfledger/environment" | xargs)" "700 600"
    use_service
    node_launch main "${command[@]}"
    export TFLEDGER_CONFIG=$SYSTEM/etc/tfledger/tfledger.ini
    assert_an_apply_is_recorded
    kill -HUP "$(node_pid)"
    tfledger checkpoint >heads.txt
    node_stop
    assert_lacks "$(node_log)" "$(<"$DATA/admin-token")"

    "$SYSTEM/usr/bin/tfledger" key new "$SYSTEM/etc/tfledger/keys"
    before=$(data_digest)
    scratch_dpkg --install "$PACKAGE"
    grep -qF "$DATA" "$TFLEDGER_CONFIG"
    scratch_dpkg --remove tfledger
    scratch_dpkg --purge tfledger
    assert_equal "$(find "$SYSTEM/etc/tfledger" -type f)" "$SYSTEM/etc/tfledger/keys"
    [[ ! -e $SYSTEM/usr/bin/tfledger ]]
    scratch_dpkg --install "$PACKAGE"
    assert_equal "$(data_digest)" "$before"
    tfledger verify --store "file:$DATA/store" --against heads.txt
}

@test "a store that has gone is not made anew by an upgrade or a start" {
    local command
    use_service
    rm -r "$DATA/store"
    scratch_dpkg --install "$PACKAGE"
    run -1 serve_briefly "${command[@]:1}"
    assert_contains "$output" "is not a tfledger store"
}

@test "the package names its libraries, and has the whole manual with working links" {
    local page pages
    assert_contains "$(dpkg-deb --field "$PACKAGE" Depends)" libmicrohttpd
    assert_equal "$(dpkg-deb --contents "$PACKAGE" | grep -vc ' root/root ')" 0
    assert_equal "$(scratch_dpkg --verify tfledger)" ''
    pages=$(grep -aoE 'docs/[a-z/-]+\.md' "$SYSTEM/usr/bin/tfledger" | sort -u)
    for page in ${pages:?} copyright; do
        [[ -s $SYSTEM/usr/share/doc/tfledger/$page ]] || fail "$page is not installed"
    done
    diff -r "$ROOT/docs" "$SYSTEM/usr/share/doc/tfledger/docs"
    "$ROOT/scripts/check-docs" "$SYSTEM/usr/share/doc/tfledger"
    assert_contains "$(MANPATH=$SYSTEM/usr/share/man man -P cat tfledger)" "tfledger rollback"
}
