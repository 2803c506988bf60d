#!/usr/bin/env bats

load support/e2e
load support/certificates

TLS=(--tls-cert server.crt --tls-key server.key)

setup() {
    e2e_setup
    certificates_setup
}

logged() {
    [[ $(node_log) == *"$1"* ]]
}

# refused_start PART ARGS...
refused_start() {
    run -2 timeout 60 tfledger serve "${STORE_ARGS[@]}" --create "${@:2}"
    assert_contains "$output" "$1"
}

start_with_grants() {
    certificate_new deployer ca
    printf '[certificate ci]\ncommon_name = deployer\ngrant = write:dev/*\n' >grants.ini
    node_start main "${TLS[@]}" --tls-client-ca ca.crt --config grants.ini "$@"
    unset TFLEDGER_TOKEN TFLEDGER_ADMIN_TOKEN TF_HTTP_PASSWORD
}

@test "a start that cannot be safe is refused with the cause" {
    local free=(--listen 127.0.0.1:0)
    refused_start 'tls_key ca.key: it is not the key' "${free[@]}" --tls-cert server.crt --tls-key ca.key
    refused_start 'holds no certificate' "${free[@]}" --tls-cert server.key --tls-key server.key
    refused_start 'holds no private key' "${free[@]}" --tls-cert server.crt --tls-key server.crt
    refused_start 'tls_client_ca none: there is no such' "${free[@]}" "${TLS[@]}" --tls-client-ca none
    refused_start 'go together' "${free[@]}" --tls-cert server.crt
    refused_start 'needs an authority' "${free[@]}" "${TLS[@]}" --tls-client-auth required
    printf '[certificate ci]\ngrant = root:*\n' >bad.ini
    refused_start 'bad.ini:2' "${free[@]}" "${TLS[@]}" --tls-client-ca ca.crt --config bad.ini
    refused_start allow_plain_http --listen 0.0.0.0:0
    refused_start no_auth --listen 0.0.0.0:0 "${TLS[@]}" --no-auth
}

@test "SIGHUP takes a renewed pair, keeps the old for a bad one, and is harmless without TLS" {
    node_reserve_port
    node_start main "${TLS[@]}"
    logged 'address        = "https://127.0.0.1:'
    : >server.key
    kill -HUP "$(node_pid)"
    eventually logged tls_reload_failed
    tfledger whoami

    certificate_new ca
    certificate_new server ca
    run ! tfledger whoami
    kill -HUP "$(node_pid)"
    eventually logged tls_reloaded
    tfledger whoami

    node_stop
    node_start
    kill -HUP "$(node_pid)"
    eventually logged tls_not_reloaded
    tfledger whoami
}

@test "the commands show a certificate, and learn why it is not accepted" {
    start_with_grants
    assert_json "$(tfledger whoami --json --client-cert deployer.crt --client-key deployer.key)" \
        '[.actor, .grants]' '["cert:deployer",["write:dev/*"]]'
    run -1 tfledger whoami --client-cert server.crt --client-key server.key
    assert_contains "$output" 'has no grants'
    certificate_new deployer
    run -1 tfledger whoami --client-cert deployer.crt --client-key deployer.key
    assert_contains "$output" 'self-signed'
}

@test "both clients apply with client_certificate_pem, within its grants" {
    start_with_grants --tls-client-auth required
    export TFLEDGER_CLIENT_CERT=deployer.crt TFLEDGER_CLIENT_KEY=deployer.key
    for CLIENT in tofu terraform; do
        TFLEDGER_TOKEN='' client_setup
        stack_new "$CLIENT" "dev/$CLIENT" "lock_address = \"$URL/state/dev/$CLIENT\"" \
            "unlock_address = \"$URL/state/dev/$CLIENT\"" \
            "client_certificate_pem = $(jq -Rs . deployer.crt)" \
            "client_private_key_pem = $(jq -Rs . deployer.key)"
        apply "$CLIENT"
        assert_json "$(tfledger history "dev/$CLIENT" --json)" '.versions[0].actor' cert:deployer
    done

    mkdir bare
    printf 'terraform {\n  backend "http" {}\n}\n' >bare/main.tf
    eval "$(tfledger env dev/tofu)"
    SSL_CERT_FILE='' tf bare init
    eval "$(tfledger env prod/app)"
    run -1 tf bare init -reconfigure
    logged 'cert:deployer may not'
}

@test "the nginx example carries locks, escaped names, large states and the client's address" {
    client_setup
    node_start main --trusted-proxies 127.0.0.1
    nginx_start
    stack_new app 'team%2Fapp%2541'
    apply app
    assert_json "$(tfledger history 'team/app%41' --json)" '.versions[0].lock != null' true
    assert_json "$(api GET /v1/locks)" '.locks | length' 0

    { state_json 1 && head -c 12M /dev/zero | tr '\0' ' '; } >large
    api POST /state/announced --data-binary @large
    api POST /state/chunked --data-binary @large -H 'Transfer-Encoding: chunked' \
        --interface 127.0.0.2 -H 'X-Forwarded-For: 192.0.2.1'
    api GET /state/chunked | cmp - large
    assert_json "$(tfledger history chunked --json)" '.versions[0].address' 127.0.0.2
    assert_equal "$(<nginx/log)" ''
}

# shellcheck disable=SC2016 # The variables are nginx's.
@test "a proxy's limit on bodies and its redirect are named as the cause" {
    client_setup
    node_start
    nginx_start -e 's/client_max_body_size 0/client_max_body_size 1m/' \
        -e 's|^    location / {|location ~ ^/old(/.*) { return 301 $1$is_args$args; }\n&|'

    { state_json 1 && head -c 2M /dev/zero | tr '\0' ' '; } >large
    run -1 tfledger import big large --yes --url "$URL"
    assert_contains "$output" "HTTP 413: a proxy in front of the server refuses a request this large"
    run -3 tfledger list --url "$URL/old"
    assert_contains "$output" "HTTP 301: a proxy redirects this address"

    URL=$URL/old stack_new app app
    run -1 tf app apply -auto-approve -lock=false
    assert_contains "$output" "HTTP error: 400"
    assert_contains "$(node_log)" "a redirect in front of this server turned a write or a lock into a GET"
    assert_lacks "$(node_log)" "Send it again"
}
