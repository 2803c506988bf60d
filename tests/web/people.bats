#!/usr/bin/env bats
# Signing in at npm's oidc-provider, which shares no code with this project.

load ../e2e/support/e2e
load support/scenario

teardown() {
    [[ ! -f $WORK/provider.pid ]] || process_end "$(<"$WORK/provider.pid")" KILL
    e2e_teardown
}

start_with_provider() {
    require_program node
    node_reserve_port
    local home
    home=http://127.0.0.1:$(<nodes/main/port)
    (
        process_close_inherited
        exec node "$BATS_TEST_DIRNAME/support/oidc_provider.js" "$home"
    ) </dev/null >provider.log 2>&1 &
    echo $! >provider.pid
    eventually test -s provider.url
    PROVIDER=$(<provider.url)
    export PROVIDER
    cat >oidc.ini <<END
public_url = $home

[issuer corp]
url = $PROVIDER
client_id = tfledger
client_secret = a secret: with +/= in it
scopes = openid profile email groups

[rule platform]
issuer = corp
claim.groups = platform
grant = admin:dev/*
END
    node_start main --config oidc.ini
}

has_logged() {
    (($(node_log | grep -c "$1") == $2))
}

# reload SED_SCRIPT EVENT COUNT: waits until the node has logged EVENT that often.
reload() {
    sed -i "$1" oidc.ini
    kill -HUP "$(node_pid)"
    eventually has_logged "$2" "$3"
}

session_whoami() {
    curl -sS -b "$(<session)" -H 'Tfledger-Page: 1' "$URL/v1/whoami"
}

@test "a person signs in after a cancel, appears by name, and has the rules that SIGHUP loads" {
    local ada='oidc:corp:f47ac10b-58cc-4372-a567-0e02b2c3d479 <ada@example.com>'
    start_with_provider
    scenario people
    assert_contains "$(TFLEDGER_TOKEN=$(<login) tfledger whoami)" "$ada"
    assert_contains "$(tfledger history dev/app --actor ada@example.com)" "$ada"
    assert_contains "$(tfledger audit --actor Ada@Example.com)" "$ada"
    assert_contains "$(tfledger login list)" "$ada"

    reload s/admin:dev/read:dev/ rules_reloaded 1
    assert_json "$(session_whoami)" .grants '["read:dev/*"]'
    reload s/read:dev/boss:dev/ rules_reload_failed 1
    assert_contains "$(node_log)" 'oidc.ini:12: [rule platform] grant: there is no such role'
    assert_json "$(session_whoami)" .grants '["read:dev/*"]'
    reload '9,12d' rules_reloaded 2
    assert_json "$(session_whoami)" .error unauthenticated
    assert_equal "$(TFLEDGER_TOKEN=$(<login) status_of GET /v1/whoami)" 401
}
