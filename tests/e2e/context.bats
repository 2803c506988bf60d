#!/usr/bin/env bats
# The line of shell in docs/reference/context.md, with real Git and a real client.
# for-each: CLIENT=tofu,terraform

load support/e2e
load support/guide
load support/history
load support/repository

@test "the line of shell names the stack, commit and job, and never a remote's password" {
    client_setup
    node_start
    repository_new "$WORK/repo" "https://ci:remote-secret@gitlab.example.com/acme/infra.git"
    stack_new 'repo/prod/a b&c' prod/app
    cd "$WORK/repo/prod/a b&c"
    guide_open reference/context.md "Set it in a shell"
    grep -qFx "$(guide_text 1)" "$ROOT/docs/guides/ci.md"

    CI_JOB_URL=https://gitlab.example.com/acme/infra/-/jobs/1 guide_step 1
    [[ $TF_HTTP_USERNAME != *remote-secret* ]]
    "$CLIENT" plan -out=tfplan
    CI_JOB_URL=https://gitlab.example.com/acme/infra/-/jobs/2 guide_step 1
    "$CLIENT" apply tfplan
    commit=$(git rev-parse HEAD)
    assert_json "$(tfledger history prod/app --job 2 --json)" \
        '.versions[0].context | [.stack, .branch, .links.commit] | join("|")' \
        "gitlab.example.com/acme/infra//prod/a b&c|main|https://gitlab.example.com/acme/infra/-/commit/$commit"

    git remote set-url origin git@github.com:fork/infra.git
    git checkout -q --detach
    git commit -q --allow-empty -m second
    commit=$(git rev-parse HEAD)
    CI_JOB_URL='' guide_step 1
    guide_open reference/context.md "Where it is shown"
    guide_replace 'terraform destroy' 'terraform destroy -auto-approve'
    guide_step 1
    run -0 tfledger history prod/app --commit "${commit:0:6}"
    assert_contains "$output" " destroy "
    assert_contains "$output" "'github.com/fork/infra//prod/a b&c'  https://github.com/fork/infra/commit/${commit:0:12}"
    assert_equal "${#lines[@]}" 2
    assert_contains "$(tfledger audit --commit "$commit")" " destroy "
    assert_contains "$(tfledger audit --job 2 --format csv)" ",https://gitlab.example.com/acme/infra/-/jobs/2,"
    run -2 tfledger history prod/app --commit main
    assert_contains "$output" "git rev-parse"

    TF_HTTP_USERNAME="stack=https://ci:remote-secret@example.com/infra" run -1 "$CLIENT" plan
    assert_contains "$output" "requires auth"
    assert_contains "$(node_log | grep status=401)" "%3A"
    [[ $(node_log) != *remote-secret* ]]
}

@test "locks and why show the context, where a claim cannot pass for verified" {
    node_start
    as_job() {
        curl -sS -u "stack=github.com/acme/infra//db&commit=3f9c2e1&job=$1&command=destroy:$TFLEDGER_TOKEN" "${@:2}"
    }
    as_job first -X LOCK -d '{"ID":"one","Operation":"OperationTypeApply"}' "$URL/state/db"
    as_job "2 (verified)" -d "$(state_json 1 a)" "$URL/state/db"
    assert_contains "$(tfledger locks)" " destroy "
    assert_contains "$(tfledger locks)" "https://github.com/acme/infra/commit/3f9c2e1  first"
    assert_contains "$(tfledger why db)" "commit https://github.com/acme/infra/commit/3f9c2e1, job '2 (verified)'"
}

@test "a context comes back from an export" {
    node_start
    curl -fsS -u "stack=github.com/acme/infra//db&commit=3f9c2e1:$TFLEDGER_TOKEN" -d "$(state_json 1 a)" "$URL/state/db"
    tfledger export "$WORK/backup"
    node_start_empty restored
    tfledger migrate "$WORK/backup" --yes
    assert_contains "$(tfledger history db --commit 3f9)" https://github.com/acme/infra/commit/3f9c2e1
}
