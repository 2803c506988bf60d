#!/usr/bin/env bats
# scripts/check-layers on small trees.

bats_require_minimum_version 1.5.0
load ../e2e/support/assert

# source_file PATH INCLUDE...
source_file() {
    mkdir -p "${1%/*}"
    printf '#include %s\n' "${@:2}" >>"$1"
}

assert_found() {
    run -1 "$BATS_TEST_DIRNAME/../../scripts/check-layers" .
    assert_contains "$output" "$1"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    source_file base/buf.h '<stddef.h>'
    source_file backend/store/s3/s3.h '"base/buf.h"' '<curl/curl.h>'
    source_file backend/journal/journal.h '"base/buf.h"'
    source_file backend/ledger/ledger.h '"backend/journal/journal.h"'
    source_file cli/main.c '"backend/ledger/ledger.h"' '"backend/store/s3/s3.h"'
}

@test "includes that point down pass" {
    run -0 "$BATS_TEST_DIRNAME/../../scripts/check-layers" .
    assert_equal "$output" ""
}

@test "an include that points up is named with its line, however it is spelled" {
    source_file base/buf.c '"base/buf.h"' '"backend/ledger/ledger.h"' '<lockd/locks.h>' \
        '"base/../cli/main.h"' '"tests/support/unit.h"'
    assert_found "base/buf.c:2: base includes backend/ledger/ledger.h"
    assert_contains "$output" "base/buf.c:3:"
    assert_contains "$output" "base/buf.c:4:"
    assert_contains "$output" "base/buf.c:5:"
}

@test "a circle within one layer is found" {
    source_file base/buf.h '"base/text.h"'
    source_file base/text.h '"base/buf.h"'
    assert_found circle
}

@test "the ledger may not reach S3, even through another header" {
    source_file backend/journal/journal.h '"backend/store/s3/s3.h"'
    assert_found "backend/ledger/ledger.h -> backend/journal/journal.h -> backend/store/s3/s3.h"
}

@test "the ledger may not include Redis or the HTTP client" {
    source_file backend/ledger/write/write.c '<hiredis/hiredis.h>' '"lockd/redis.h"' '"base/http_client.h"'
    assert_found "-> hiredis/hiredis.h"
    assert_contains "$output" "-> lockd/redis.h"
    assert_contains "$output" "-> base/http_client.h"
}

@test "http may not know of states" {
    source_file backend/http/server.c '"backend/ledger/ledger.h"'
    assert_found "backend/http must not know"
}

@test "a folder that is no layer is found" {
    source_file backend/extra/extra.c '<stddef.h>'
    assert_found "backend/extra/extra.c is in no layer"
}

@test "of the backend, the agent may include only the rule for secrets" {
    source_file backend/tfstate/secret.h '"base/buf.h"'
    source_file agent/job_log.c '"backend/tfstate/secret.h"'
    run -0 "$BATS_TEST_DIRNAME/../../scripts/check-layers" .
    source_file backend/tfstate/secret.h '"backend/journal/journal.h"'
    assert_found "agent must not know of this"
}

@test "a folder's internal.h is its own" {
    source_file backend/ledger/internal.h '"base/buf.h"'
    source_file backend/ledger/write/write.c '"backend/ledger/internal.h"'
    run -0 "$BATS_TEST_DIRNAME/../../scripts/check-layers" .
    source_file backend/runs/run_lock.c '"backend/ledger/internal.h"'
    source_file backend/ledger/read.h '"backend/ledger/internal.h"'
    source_file cli/main.c '"backend/ledger/read.h"'
    assert_found "backend/runs/run_lock.c includes backend/ledger/internal.h, which is internal"
    assert_contains "$output" "cli/main.c includes backend/ledger/read.h, which is internal"
}

@test "files that call each other in a circle are found" {
    echo 'void b(void); void a(void) { b(); }' >a.c
    echo 'void c(void); void b(void) { c(); }' >b.c
    echo 'void a(void); void c(void) { a(); }' >c.c
    gcc -c a.c b.c c.c
    run -0 "$BATS_TEST_DIRNAME/../../scripts/check-calls" a.o b.o
    run -1 "$BATS_TEST_DIRNAME/../../scripts/check-calls" a.o b.o c.o
    assert_contains "$output" c.o
}
