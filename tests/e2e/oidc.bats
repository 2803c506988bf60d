#!/usr/bin/env bats
# A real client signs in with a JWT.

load support/e2e
load support/certificates
load support/issuer

setup() {
    e2e_setup
    issuer_start
    cat >oidc.ini <<END
[issuer ci]
url = $ISSUER
audience = tfledger
ca_file = tls.crt

[rule own]
issuer = ci
claim.repository = acme/*
grant = write:dev/{repository}/*
END
}

teardown() {
    issuer_end
    e2e_teardown
}

@test "an apply with a JWT finishes after its key is withdrawn and the node restarts" {
    client_setup
    node_reserve_port
    node_start main --config oidc.ini
    TF_HTTP_PASSWORD=$(issuer_ask jwt | jq -r .value)
    stack_new app dev/acme/app/web
    stack_add_gate app
    client_start app apply -auto-approve
    gate_await
    assert_lacks "$(node_log)" "${TF_HTTP_PASSWORD##*.}"

    issuer_ask rotate
    node_stop
    node_start main --config oidc.ini
    assert_equal "$(TFLEDGER_TOKEN=$TF_HTTP_PASSWORD status_of GET /v1/whoami)" 401
    gate_open
    client_await app 0
    assert_json "$(tfledger history dev/acme/app/web --json)" '.versions[0] | [.actor, .resources]' \
        '["oidc:ci:repo:acme/app",3]'
    assert_json "$(tfledger locks --json)" .locks '[]'

    TF_HTTP_PASSWORD=$(issuer_ask jwt | jq -r .value)
    assert_no_changes app
    assert_equal "$(TFLEDGER_TOKEN=$TF_HTTP_PASSWORD status_of GET /state/dev/acme/other/web)" 403
}

@test "nginx passes a JWT of nearly the largest size, with GitHub's subject by IDs" {
    local subject=repo:acme@1234567/app@7654321:ref:refs/heads/main
    client_setup
    certificates_setup
    node_start main --config oidc.ini
    nginx_start
    TF_HTTP_PASSWORD=$(issuer_ask "jwt?sub=$subject&groups=$(printf 'g%.0s' {1..11500})" | jq -r .value)
    ((${#TF_HTTP_PASSWORD} > 15900))
    stack_new app dev/acme/app/web
    apply app
    assert_json "$(tfledger history dev/acme/app/web --json)" '.versions[0].actor' "oidc:ci:$subject"
}

@test "doctor tries each issuer, and a bad rule stops the start" {
    run tfledger doctor --config oidc.ini --json
    assert_json "$output" '.findings[] | select(.check == "oidc.keys") | .level' ok
    sed -i /ca_file/d oidc.ini
    run -1 tfledger doctor --config oidc.ini --json
    assert_contains "$(jq '.findings[] | select(.check == "oidc.keys")' <<<"$output")" certificate

    echo 'grant = boss:*' >>oidc.ini
    run -2 serve_briefly --config oidc.ini
    assert_contains "$output" "oidc.ini:9: [rule own] grant: there is no such role"
}
