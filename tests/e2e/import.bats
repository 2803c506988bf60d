#!/usr/bin/env bats
# `import`, and what `migrate` does whatever the source.

load support/e2e
load support/certificates

setup() {
    e2e_setup
    node_start
}

# local_state FOLDER SERIAL: a state under old/, with a backup of each earlier serial.
local_state() {
    local serial
    mkdir -p "old/$1"
    for ((serial = 1; serial < $2; serial++)); do
        state_json "$serial" "$1" >"old/$1/terraform.tfstate.$serial.backup"
    done
    state_json "$2" "$1" >"old/$1/terraform.tfstate"
}

serials() {
    api GET "/v1/states/$1/-/versions" | jq -c '[.versions[].serial] | reverse'
}

no_lock_is_held() {
    [[ $(api GET /v1/locks | jq -c .locks) == '[]' ]]
}

# Starts `migrate old`, and lets it run in short steps until app has a third version.
migrate_until_midway() {
    (
        process_close_inherited
        exec tfledger migrate old --yes
    ) >migrate.out 2>&1 &
    pid=$!
    until kill -STOP "$pid" && [[ $(status_of GET /v1/states/app/-/versions/3) == 200 ]]; do
        kill -CONT "$pid"
        sleep 0.005
    done
}

@test "a client plans no changes on a UTF-16 file, and carries its lineage on" {
    client_setup
    mkdir app
    echo 'resource "terraform_data" "a" { input = "café 🌍" }' >app/main.tf
    tf app init >/dev/null
    apply app
    lineage=$(jq -r .lineage app/terraform.tfstate)
    tf app state pull | sed 's/$/\r/' | iconv -f UTF-8 -t UTF-16 >pulled
    rm app/terraform.tfstate*
    assert_equal "$(status_of POST /state/app --data-binary @pulled)" 400
    assert_contains "$(<reply)" UTF-16

    run -0 tfledger import app pulled --yes
    assert_contains "$output" "init -reconfigure"
    sed -n '/^  terraform {/,/^  }/p' <<<"$output" >app/backend.tf
    tf app init -reconfigure
    assert_no_changes app
    apply app -replace=terraform_data.a
    assert_json "$(tfledger history app --json)" '.versions | [.[0].kind, .[0].lineage, .[-1].kind]' \
        "[\"write\",\"$lineage\",\"import\"]"

    run -1 tfledger import app pulled --yes
    assert_contains "$output" "has moved on here"
    run -1 tfledger import other app/.terraform/terraform.tfstate --yes
    assert_contains "$output" "backend settings"
}

@test "a POST drops a BOM, and Content-MD5 is over what was sent" {
    { printf '\xef\xbb\xbf' && state_json 1; } >marked
    api POST /state/app --data-binary @marked -H "Content-MD5: $(openssl md5 -binary marked | base64)"
    assert_equal "$(api GET /state/app)" "$(state_json 1)"
}

@test "files come in any order and count once, and a doubt is explained" {
    state_json 2 >two
    state_json 10 >ten
    jq -S . ten | gzip >ten.gz
    state_json 10 first other >rival
    state_json 3 second >foreign
    : >empty

    run -1 tfledger import app two foreign --yes
    assert_contains "$output" "different stacks"
    run -1 tfledger import app ten two rival --yes
    assert_contains "$output" "both have the highest serial, 10"
    run -1 tfledger import app two empty missing --yes
    assert_contains "$output" "empty: it is empty"
    assert_contains "$output" "cannot read missing"
    run -2 tfledger import app - <two
    run -2 tfledger import app two </dev/null
    run -0 tfledger import app two --dry-run
    assert_equal "$(status_of GET /state/app)" 404

    state_json 1 | tfledger import app ten two - ten.gz two --yes
    assert_equal "$(serials app)" '[1,2,10]'
    assert_json "$(tfledger import app ten --yes --json)" '.states[0].result' unchanged
    assert_json "$(tfledger import app ten.gz --yes --json)" '.states[0].result' unchanged
    run -1 tfledger import app two --yes
    run -0 tfledger import app two --yes --force --reason mistake
    assert_json "$(api GET /v1/states/app)" '[.serial, .forced, .reason]' '[2,true,"mistake"]'
}

@test "names are prefixed and mapped, and a clash or a bad file does not stop the rest" {
    for name in a b c/lock team/x team/y broken d/terraform.tfstate.d/dev; do
        local_state "$name" 2
    done
    truncate -s 20 old/broken/terraform.tfstate
    printf '# moves\r\nteam/ = prod\r\nteam/y=-\r\n' | iconv -t UTF-16 >map

    run -2 tfledger migrate old --map typo=x --yes
    assert_contains "$output" "typo matches no state"
    run -1 --separate-stderr tfledger migrate old --dry-run --json --prefix in --map a=b --map-file map
    assert_json "$output" '[.states[] | "\(.name) \(.result)"] | sort | join(",")' \
        'in/b left,in/b left,in/broken failed,in/c/lock left,in/d/dev imported,in/prod/x imported,null excluded'
    assert_json "$(api GET /v1/states)" .states '[]'

    run -1 tfledger migrate old --yes --map a=b --map-file map
    assert_contains "$output" "its name clashes with that of"
    assert_contains "$output" "cut short"
    assert_contains "$output" "rm -f .terraform/environment"
    assert_contains "$output" "terraform.workspace is always"
    assert_json "$(api GET /v1/states)" '[.states[].name]' '["d/dev","prod/x"]'

    node_stop
    run -3 tfledger migrate old --yes
}

@test "one diverged state gets a command of its own, and --force leaves the others" {
    local_state app 1
    local_state db 1
    touch -d 2020-02-03T04:05:06Z old/app/terraform.tfstate
    tfledger migrate old --prefix in --yes
    assert_contains "$(tfledger history in/app --since 1h)" 2020-02-03
    assert_equal "$(post_state in/app 5 app)" 200
    assert_equal "$(post_state in/db 5 db)" 200
    local_state db 2

    run -1 --separate-stderr tfledger migrate old --prefix in --dry-run --json
    assert_json "$output" '[.states[].result]' '["moved_on","failed"]'
    assert_json "$output" '.states[1].command' 'tfledger migrate old --prefix in --only in/db --force'
    run -2 tfledger migrate old --prefix in --only in/dv --force --yes
    assert_contains "$output" "did you mean in/db?"
    run -1 tfledger migrate old --prefix in --force <<<n
    assert_contains "${output%%Go ahead*}" "Would replace version 2 of in/db"
    assert_equal "$(serials in/db)" '[1,5]'

    run -0 tfledger migrate old --prefix in --force --yes
    assert_contains "$output" "tfledger rollback in/db 2"
    assert_equal "$(serials in/app) $(serials in/db)" '[1,5] [1,5,2]'
    run -1 tfledger import in/app old/app/terraform.tfstate --dry-run
    run -0 tfledger import in/app old/app/terraform.tfstate --dry-run --force
    assert_contains "$output" "Would replace version 2 of in/app"
    tfledger migrate old --prefix in --only in/app --force --yes
    assert_equal "$(serials in/app)" '[1,5,1]'
}

@test "a token file gives its token however it was saved, or names the line" {
    printf '%s \n' "$TFLEDGER_TOKEN" >spaced
    printf '# for CI\r\n\r\n  "%s"\r\n' "$TFLEDGER_TOKEN" | iconv -t UTF-16 >wide
    for file in spaced wide; do
        tfledger list --token-file $file
        eval "$(tfledger env app --token-file $file)"
        assert_equal "$TF_HTTP_PASSWORD" "$TFLEDGER_TOKEN"
    done
    printf '\n%s # CI\n' "$TFLEDGER_TOKEN" >remark
    run -2 tfledger list --token-file remark
    assert_contains "$output" "remark:2: "
}

@test "the token that env exports is not sent to a source, whatever its form" {
    export TFLEDGER_TOKEN=any-form
    eval "$(tfledger env app)"
    run -2 tfledger migrate "$URL/state/app" --yes
    assert_contains "$output" "TF_HTTP_PASSWORD holds a tfledger token"
}

@test "a redirect from https to http is not followed" {
    certificates_setup
    port=$(port_pick)
    printf 'HTTP/1.0 302 Found\r\nLocation: %s/healthz\r\nContent-Length: 0\r\n\r\n' "$URL" >moved
    timeout 60 openssl s_server -quiet -HTTP -naccept 1 -accept "127.0.0.1:$port" \
        -cert server.crt -key server.key </dev/null >/dev/null 2>&1 3>&- &

    run -1 tfledger migrate "https://127.0.0.1:$port/moved" --no-lock --yes
    wait $!
    assert_contains "$output" "from https to http"
}

@test "a run that is killed leaves no lock, and the next gives the same result" {
    local_state app 80
    migrate_until_midway
    kill -KILL "$pid"
    wait "$pid" || true
    eventually no_lock_is_held
    assert_equal "$(status_of GET /state/app)" 503
    assert_equal "$(lock_json A | status_of LOCK /state/app --data-binary @-)" 503

    run -0 tfledger migrate old --yes
    assert_equal "$(serials app)" "$(seq 80 | jq -sc .)"
    api GET /state/app | cmp - old/app/terraform.tfstate
    assert_json "$(tfledger migrate old --yes --json)" .imported 0
}

@test "an interrupted run says what is half-imported, and a rollback is the way out" {
    local_state app 80
    migrate_until_midway
    kill -TERM "$pid"
    kill -CONT "$pid"
    wait "$pid" || code=$?
    assert_equal "${code:-0}" 1
    assert_contains "$(<migrate.out)" "It is half-imported"

    tfledger rollback app 3 --yes
    assert_equal "$(status_of GET /state/app)" 200
}

@test "migrate names the data source that reads a file, by the folder of its own state" {
    mkdir -p old/{dev,prod}/network old/prod/app
    state_json 1 dev >old/dev/network/terraform.tfstate
    state_json 1 prod >old/prod/network/terraform.tfstate
    state_json 1 app | jq '.resources = [{mode: "data", type: "terraform_remote_state", name: "n", instances:
        [{attributes: {backend: "local", config: {value: {path: "../network/terraform.tfstate"}}}}]}]' \
        >old/prod/app/terraform.tfstate
    assert_json "$(tfledger migrate old --yes --json)" '[.readers.consumers[] | [.state, .name]]' \
        '[["prod/app","prod/network"]]'
    tfledger migrate old --check
}
