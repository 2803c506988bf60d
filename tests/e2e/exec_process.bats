#!/usr/bin/env bats
# What passes through `tfledger exec`, and where its credential goes. A script stands in for the
# client, so that it can report what it was given.
# shellcheck disable=SC2016,SC2030,SC2031

load support/e2e
load support/exec
load support/issuer

setup() {
    e2e_setup
    exec_setup
    mkdir bin app
    PATH=$WORK/bin:$PATH
}

teardown() {
    issuer_end
    e2e_teardown
}

# client_is SCRIPT
client_is() {
    printf '#!/usr/bin/env bash\n%s\n' "$1" >bin/tofu
    chmod +x bin/tofu
}

@test "input, exit codes and signals pass through, and a group's signal arrives once" {
    client_is 'cat; exit 7'
    run -7 tfx app version <<<typed
    assert_equal "$output" typed
    run -7 tfledger exec sh -c 'tofu version' </dev/null
    run -127 tfledger exec -- tofuu apply
    assert_contains "$output" "cannot run tofuu"

    client_is 'trap "echo TERM" TERM; trap "exit 3" USR1; echo ready; while :; do sleep 0.05; done 2>/dev/null'
    setsid tfledger exec -- tofu version >job.out 2>&1 &
    echo $! >job.client
    eventually job_printed job ready
    kill -TERM -- "-$(job_pid job)"
    eventually job_printed job TERM
    kill -USR1 "$(job_pid job)"
    client_await job 3
    assert_equal "$(grep -c TERM job.out)" 1
}

@test "if exec dies, a client that a script started is interrupted" {
    client_is 'exec node -e "process.on(\"SIGINT\", () => { console.log(\"INT\"); process.exit(); }); console.log(\"ready\"); setTimeout(() => {}, 90000)"'
    job_start job sh -c 'trap "" INT; tofu version; true'
    eventually job_printed job ready
    client_kill job
    eventually job_printed job INT
}

@test "the credential goes only to its own server, and a remote's password nowhere" {
    node_start foreign
    local foreign=$URL
    node_start
    client_is 'echo "$TF_HTTP_USERNAME $TF_HTTP_PASSWORD"'
    stack_write app 'backend "http"'
    export TF_HTTP_ADDRESS=$URL/state/prod/app

    run -0 tfx app plan
    assert_contains "$output" "stack=git.example.com%2Facme%2Finfra%2F%2Fapp&"
    assert_contains "$output" " $TFLEDGER_TOKEN"
    assert_lacks "$output" hunter2

    TF_HTTP_ADDRESS=$foreign/state/prod/app run -1 tfx app plan
    assert_contains "$output" "names the server $foreign, but your credential is for $URL"
    TF_HTTP_UNLOCK_ADDRESS=$foreign/state/prod/app run -1 tfx app plan
    run -1 tfx app init "-backend-config=address=$foreign/state/prod/app"
    assert_lacks "$(node_log foreign)" prod/app

    stack_write app 'backend "s3"'
    run -0 tfx app plan
    assert_contains "$output" 'the backend "s3"'
    assert_lacks "$output" "$TFLEDGER_TOKEN"
}

@test "in GitHub Actions, exec requests the JWT" {
    issuer_start
    node_reserve_port
    cat >oidc.ini <<END
[issuer github]
url = $ISSUER
audience = http://127.0.0.1:$(<nodes/main/port)
ca_file = tls.crt

[rule app]
issuer = github
claim.repository = acme/app
grant = write:prod/app
END
    node_start main --config oidc.ini
    client_is 'curl -fsS -u "$TF_HTTP_USERNAME:$TF_HTTP_PASSWORD" -X LOCK -d "{\"ID\":\"A\"}" "$TF_HTTP_ADDRESS"'
    stack_write app 'backend "http"'
    export TF_HTTP_ADDRESS=$URL/state/prod/app SSL_CERT_FILE=$WORK/tls.crt GITHUB_ACTIONS=true \
        GITHUB_SERVER_URL=https://github.example.com GITHUB_REPOSITORY=acme/app GITHUB_RUN_ID=42 \
        ACTIONS_ID_TOKEN_REQUEST_URL="$ISSUER/jwt?api-version=2" ACTIONS_ID_TOKEN_REQUEST_TOKEN=request

    unset TFLEDGER_TOKEN
    TFLEDGER_ADMIN_TOKEN='' tfx app apply
    assert_json "$(last_event prod/app)" '.holder | [.actor, .context.job]' \
        '["oidc:github:repo:acme/app","https://github.example.com/acme/app/actions/runs/42"]'
    TFLEDGER_ADMIN_TOKEN='' run -1 tfledger exec --audience other -- tofu -chdir=app apply
    assert_contains "$output" "the token came from GitHub Actions"
}
