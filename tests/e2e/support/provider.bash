# shellcheck shell=bash
# An OIDC provider that signs in whoever comes, as oidc:corp:ada. The suite needs the line
# `# builds: tests/backend/auth/oidc/login_tool`.

# provider_start SCHEME [GRANT]: sets $PROVIDER, and writes oidc.ini for the node `main`.
provider_start() {
    coproc "$ROOT/build/$FLAVOUR/tests/backend/auth/oidc/login_tool" 3>&-
    read -r PROVIDER <&"${COPROC[0]}"
    export PROVIDER
    node_reserve_port
    cat >oidc.ini <<END
public_url = $1://127.0.0.1:$(<nodes/main/port)

[issuer corp]
url = $PROVIDER
client_id = tfledger-page

[rule platform]
issuer = corp
claim.groups = platform
grant = ${2:-admin:dev/*}
END
}
