#!/usr/bin/env bats
# A leaked secret is purged from all that a real client and a real run have stored.
# for-each: CLIENT=tofu STORE=file

load support/e2e
load support/runs

@test "a secret is found in a run's archive, its plan and a version, and purged" {
    runs_start
    agent_start
    cloud_stack_new app cloud 'name = "app"'
    printf '# only-in-a-comment\noutput "key" { value = jsonencode({ k = "pa\\"ss<w\\nörd&" }) }\n' >app/key.tf
    tf app apply -auto-approve
    agent_stop

    run -0 tfledger purge 'acme/*' --containing - --dry-run <<<only-in-a-comment
    assert_contains "$output" 'acme/app: run 1'
    assert_lacks "$output" 'version 1'

    printf '\xef\xbb\xbfpa"ss<w\r\nörd&\r\n' >secret
    run -2 tfledger purge 'acme/*' --containing secret </dev/null
    assert_contains "$output" 'acme/app: version 1 (it is the current version'
    run -1 tfledger purge 'acme/*' --containing secret --yes --json
    assert_contains "$output" '"purged": true'

    echo 'output "key" { value = "changed" }' >app/key.tf
    agent_start
    tf app apply -auto-approve
    agent_stop
    tfledger lock acme/app --reason 'leak' --yes
    # The second plan shows the old value.
    run -0 tfledger purge 'acme/*' --containing secret --yes
    assert_contains "$output" 'acme/app: run 2'
    assert_contains "$output" 'acme/app: version 1'
    run -0 tfledger purge 'acme/*' --containing secret
    assert_contains "$output" 'Nothing that could be searched holds the secret.'
    assert_lacks "$output" 'could not be searched'
    assert_lacks "$(node_log)$(tfledger audit --json)" 'ss<w'
    tfledger verify

    run -2 tfledger purge 'acme/*' --containing only-in-a-comment
    assert_lacks "$output" only-in
    run -2 tfledger purge 'acme/*' --containing /dev/null
    run -1 tfledger purge 'acne/*' --containing secret
    assert_contains "$output" 'Did you mean acme/'
}
