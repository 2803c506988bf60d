#!/usr/bin/env bats
# The sample settings for production, with only their addresses replaced.

load support/e2e

@test "production.ini serves from S3 and from Redis over TLS, as its head says" {
    "$ROOT/scripts/certificate" certs
    service_use minio "$WORK/minio"
    service_use redis "$WORK/redis" --port 0 --tls-port '{port}' --tls-auth-clients no \
        --tls-cert-file "$WORK/certs/public.crt" --tls-key-file "$WORK/certs/private.key" \
        --requirepass redis-password
    export TFLEDGER_REDIS_PASSWORD=redis-password TFLEDGER_REDIS_CA_FILE=$WORK/certs/ca.crt
    sed -e "s|s3://example-states/|s3://tfstate/|" \
        -e "s|redis.example.com:6379|127.0.0.1:$(<redis/port)|" \
        "$ROOT/config/production.ini" >production.ini
    grep -qx 'locks = rediss://127.0.0.1:[0-9]*' production.ini

    node_launch main serve --config production.ini --create
    assert_equal "$(post_state app 1)" 428
    api LOCK /state/app -d "$(lock_json mine)" -H 'X-Forwarded-For: 192.0.2.7'
    assert_equal "$(post_state 'app?ID=mine' 1)" 200
    node_stop

    node_launch main serve --config production.ini
    assert_json "$(api GET /v1/states/app)" '[.serial, .holder.address]' '[1,"192.0.2.7"]'
    assert_json "$(node_log | grep -m 1 listening)" .event listening
}
