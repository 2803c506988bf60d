# shellcheck shell=bash
# The clients' `cloud {}` and `backend "remote"`, which need HTTPS. Loaded after support/e2e.

# shellcheck source=tests/e2e/support/certificates.bash
source "$ROOT/tests/e2e/support/certificates.bash"

# cloud_start [NAME [ARGS...]]: node_start over TLS. Sets $CLOUD_HOST, and gives the clients
# $TFLEDGER_TOKEN for it. The first call also does client_setup.
cloud_start() {
    if [[ ! -f $WORK/server.crt ]]; then
        client_setup
        certificates_setup
        cp "$WORK/client.tfrc" "$WORK/anonymous.tfrc"
    fi
    node_start "${1:-main}" --tls-cert "$WORK/server.crt" --tls-key "$WORK/server.key" "${@:2}"
    CLOUD_HOST=${URL#https://}
    cloud_use_token "$TFLEDGER_TOKEN"
}

# cloud_use_token TOKEN: for the clients that start from now on.
# $WORK/anonymous.tfrc has their settings without a token.
cloud_use_token() {
    cp "$WORK/anonymous.tfrc" "$WORK/client.tfrc"
    printf 'credentials "%s" {\n  token = "%s"\n}\n' "$CLOUD_HOST" "$1" >>"$WORK/client.tfrc"
}

# cloud_stack_write STACK cloud|remote SETTING...: a stack in the organization acme, with the
# settings of its `workspaces` block, such as 'name = "app"'.
cloud_stack_write() {
    local block=cloud
    [[ $2 == cloud ]] || block='backend "remote"'
    stack_write "$1" "$block" "hostname = \"$CLOUD_HOST\"" 'organization = "acme"' \
        'workspaces {' "${@:3}" '}'
}

# The same, and `init`.
cloud_stack_new() {
    cloud_stack_write "$@"
    tf "$1" init >/dev/null
}
