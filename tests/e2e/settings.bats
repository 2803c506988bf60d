#!/usr/bin/env bats
# How the server starts and stops, and that its settings take effect.

load support/e2e

SAVED=.local/share/tfledger

@test "the first start makes a store and a private token, which the commands then find" {
    unset TFLEDGER_TOKEN TFLEDGER_ADMIN_TOKEN
    node_launch main serve
    token=$(<"$HOME/$SAVED/admin-token")
    assert_equal "$(stat -c %a "$HOME/$SAVED/admin-token")" 600
    [[ -f $HOME/$SAVED/store/tfledger.json && -d $HOME/$SAVED/store/locks ]]
    run -0 tfledger list
    assert_equal "$output" "No states."
    node_stop

    assert_contains "$(node_log)" "address        = \"$URL/state/example\""
    assert_lacks "$(node_log)" "$token"
    eval "$(node_log | grep '^export ')"
    assert_equal "${TF_HTTP_ADDRESS-unset} $TF_HTTP_PASSWORD" "unset $token"

    node_launch main serve
    assert_equal "$(TFLEDGER_TOKEN=$token post_state app 1)" 200
}

@test "XDG_DATA_HOME and token_file move what the first start makes" {
    unset TFLEDGER_TOKEN TFLEDGER_ADMIN_TOKEN
    XDG_DATA_HOME=$WORK/data node_launch main serve --token-file keys/token
    [[ -f data/tfledger/store/tfledger.json && ! -e $HOME/$SAVED ]]
    run -1 tfledger list
    assert_contains "$output" "no token was sent"
    tfledger list --token-file keys/token
}

@test "an empty token never lets anybody in" {
    TFLEDGER_ADMIN_TOKEN='' node_start
    assert_equal "$(TFLEDGER_TOKEN='' status_of GET /v1/states)" 401
    echo >empty
    run -2 serve_briefly "${STORE_ARGS[@]}" --token-file empty
    assert_contains "$output" "the token in empty must be"
}

@test "no_auth lets everybody in, on loopback only" {
    node_start main --no-auth
    assert_equal "$(TFLEDGER_TOKEN=wrong status_of GET /v1/states)" 200
    assert_equal "$(status_of GET /v1/states -H 'Host: localhost:1')" 200
    assert_equal "$(status_of GET /v1/states -H 'Host: rebound.example')" 403
    run -2 timeout 60 tfledger serve "${STORE_ARGS[@]}" --no-auth --listen 0.0.0.0:0
    assert_contains "$output" loopback
}

@test "a named store is set up only with --create" {
    unset TFLEDGER_ADMIN_TOKEN
    mkdir empty
    run -1 serve_briefly --store file:missing
    assert_contains "$output" "does not exist"
    assert_contains "$output" --create
    run -1 serve_briefly --store file:empty
    assert_contains "$output" "no marker"
    [[ ! -e missing ]]
    assert_equal "$(find empty "$HOME" -mindepth 1)" ""

    TFLEDGER_CREATE=on node_launch main serve --store file:empty
    node_stop
    node_launch main serve --store file:empty
}

@test "bad settings stop the start, and no secret is repeated" {
    # Should a check fail to stop it, it finds only this test's own server.
    node_launch bystander serve
    AWS_ENDPOINT_URL=$URL run -2 serve_briefly --store s3://bucket/prefix
    assert_contains "$output" --locks
    run -2 serve_briefly --store "$WORK/store" --create
    assert_contains "$output" "file:DIR or s3://"
    run -2 serve_briefly --store 'file:~/store' --create
    assert_contains "$output" "not expanded"
    run -2 serve_briefly "${STORE_ARGS[@]}" --create --locks "reddis://:hunter2@${URL#*//}"
    assert_lacks "$output" hunter2
    [[ ! -e store ]]
    printf '\nredis_pasword = hunter2\n' >bad.ini
    run -2 serve_briefly --config bad.ini
    assert_equal "$output" \
        'tfledger: bad.ini:2: unknown setting "redis_pasword"; did you mean redis_password?'
}

@test "a flag beats a variable, which beats the file" {
    echo 'require_lock = on' >settings.ini
    export TFLEDGER_CONFIG=settings.ini
    node_start file
    assert_equal "$(post_state app 1)" 428
    TFLEDGER_REQUIRE_LOCK=off node_start variable
    assert_equal "$(post_state app 1)" 200
    TFLEDGER_REQUIRE_LOCK=off node_start flag --require-lock
    assert_equal "$(post_state app 2)" 428
}

@test "the limits on size and depth reach the server" {
    node_start main --max-state-size 1KiB --max-json-depth 4 --max-lock-size 100
    assert_equal "$(post_state app 1)" 200
    assert_equal "$(post_state app 2 first "$(printf %01024d 0)")" 413
    assert_equal "$(status_of POST /state/app -d '{"version":4,"serial":2,"a":[[[[[]]]]]}')" 413
    assert_equal "$(status_of LOCK /state/app -d "$(lock_json "$(printf %050d 0)")")" 413
    assert_equal "$(status_of LOCK /state/app -d "$(lock_json one)")" 200
}

@test "the JSON log names the address, a mistyped variable, a stale lock and a failed start" {
    TFLEDGER_REQUIRE_LOCKS=on node_start main --log-format json --stale-lock-age 100ms
    api LOCK /state/forgotten -d "$(lock_json one)"
    eventually grep -q '"warning".*forgotten' nodes/main/log
    assert_json "$(node_log | grep '^{')" 'select(.event == "listening").url' "$URL"
    assert_contains "$(node_log)" "did you mean TFLEDGER_REQUIRE_LOCK?"
    run -1 serve_briefly --store file:missing --log-format json
    assert_json "$output" .event start_failed
}

@test "the start waits for Redis, gives up with 3, and can be stopped meanwhile" {
    service_use redis "$WORK/redis"
    service_stop "$WORK/redis"
    export TFLEDGER_LOCKS=$REDIS_URL
    run -3 serve_briefly "${STORE_ARGS[@]}" --create --wait 200ms
    assert_contains "$output" "open the locks"

    mkdir nodes/main
    wait_for_redis() {
        : >nodes/main/log
        tfledger serve "${STORE_ARGS[@]}" --listen 127.0.0.1:0 --wait 5m >>nodes/main/log 2>&1 3>&- &
        echo $! >nodes/main/pid
        eventually grep -q waiting nodes/main/log
    }
    wait_for_redis
    node_stop
    wait_for_redis
    service_use redis "$WORK/redis"
    eventually node_use main
    assert_equal "$(status_of GET /readyz)" 200
}

@test "lockd shares the server's locks, and serves no state" {
    node_start
    assert_equal "$(post_state app 1)" 200
    node_launch lockd lockd "${STORE_ARGS[@]}"
    assert_equal "$(status_of LOCK /state/app -d "$(lock_json one)")" 200
    run -22 api GET /state/app
    node_use main
    assert_equal "$(post_state app 2)" 423
    assert_equal "$(post_state 'app?ID=one' 2)" 200
}

@test "the server raises its limit on open files, and SIGINT ends it cleanly" {
    ulimit -Sn 512
    node_start
    read -r _ _ _ soft hard _ < <(grep 'open files' "/proc/$(node_pid)/limits")
    assert_equal "$soft" "$hard"
    node_end main INT
}
