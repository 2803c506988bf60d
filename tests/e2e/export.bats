#!/usr/bin/env bats
# Exports, as backups and as the way out.

load support/e2e
load support/history

setup() {
    e2e_setup
    node_start
    for serial in 1 2 3; do
        assert_equal "$(post_state prod/app "$serial")" 200
    done
    APP=out/states/prod%2Fapp
}

@test "everything comes back from an export, whatever its name" {
    assert_equal "$(post_state prod/app 1 first refused)" 409
    for name in prod tfledger-export.json 'prod%252Fapp' '...%20%C3%A9%5C%2A' gone; do
        assert_equal "$(post_state "$name" 1 "$name")" 200
    done
    tfledger delete gone --force --yes
    expected=$(all_history)
    assert_equal "$(wc -l <<<"$expected")" 9

    tfledger export out --all
    assert_equal "$(<"$APP/refusals/0000000001.tfstate")" "$(state_json 1 first refused)"
    assert_json "$(<"$APP/records.json")" '[.events[].kind]' '["refusal"]'
    assert_equal "$(find out \( -type f ! -perm 600 -o -type d ! -perm 700 \))" ''
    [[ ! -e out/states/gone/current.tfstate ]]
    tfledger export direct --all --store "$STORE_URL"
    diff -r out/states direct/states

    node_start_empty restored
    tfledger migrate out --yes
    assert_equal "$(all_history)" "$expected"
}

@test "a rerun adds what is new, and keeps what was current" {
    assert_equal "$(post_state other 1)" 200
    tfledger export prod/ out
    assert_equal "$(find out -name '*.tfstate')" "$APP/current.tfstate"
    assert_json "$(tfledger export prod/ out --json)" '[.finished, .files_written]' '[true,0]'

    assert_equal "$(post_state prod/app 4)" 200
    tfledger export prod/ out
    assert_equal "$(<"$APP/current.tfstate")" "$(state_json 4)"
    assert_equal "$(<"$APP/versions/0000000003.tfstate")" "$(state_json 3)"
    tfledger delete prod/app --force --yes
    tfledger export prod/ out
    assert_equal "$(<"$APP/versions/0000000004.tfstate")" "$(state_json 4)"
    [[ ! -e $APP/current.tfstate ]]
    assert_json "$(tfledger export prod/ out --all --json)" .files_written 2

    run -1 tfledger export typo/ elsewhere
    [[ ! -e elsewhere ]]
}

@test "foreign files, links and another store's history are never overwritten" {
    mkdir mine
    echo notes >mine/file
    run -2 tfledger export mine
    assert_equal "$(ls -A mine)" file

    tfledger export out --all
    echo edited | tee "$APP/current.tfstate" >"$APP/versions/0000000001.tfstate"
    assert_equal "$(post_state linked 1)" 200
    ln -s ../../mine out/states/linked
    run -1 tfledger export out --all
    assert_contains "$output" 'current.tfstate is not what an export wrote'
    assert_contains "$output" 'is a file or a link'
    assert_equal "$(cat "$APP/current.tfstate" "$APP/versions/0000000001.tfstate")" $'edited\nedited'
    assert_equal "$(ls -A mine)" file

    tfledger export prod/ backup
    node_start_empty emptied
    assert_equal "$(post_state prod/app 1 another)" 200
    run -1 tfledger export backup
    assert_contains "$output" 'holds another history'
    assert_equal "$(<backup/states/prod%2Fapp/current.tfstate)" "$(state_json 3)"
}

@test "purged and damaged versions are reported, and the rest goes on" {
    tfledger purge prod/app 1 --reason leaked --yes
    run -0 tfledger export out --all
    assert_contains "$output" 'Note: prod/app'

    rm -r out
    truncate -s -4 store/states/prod%2Fapp/versions/0000000002.zst
    run -1 tfledger export out --all
    assert_contains "$output" 'Problem: prod/app'
    assert_equal "$(ls "$APP/versions")" 0000000003.tfstate

    node_start_empty restored
    run -1 tfledger migrate out --yes
    assert_contains "$output" 'did not finish, or had problems'
    assert_equal "$(tfledger show prod/app)" "$(state_json 3)"
}

@test "a state that has lost its newest version is reported, with or without --all" {
    rm store/states/prod%2Fapp/versions/0000000003.zst
    for all in '' --all; do
        run -1 tfledger export "out$all" ${all:+"$all"}
        assert_contains "$output" 'Problem: prod/app'
        assert_contains "$output" 'gone back in time'
    done
}

@test "a rerun removes what was purged since, and keeps what was pruned" {
    assert_equal "$(post_state prod/app 1 first leaked)" 409
    assert_equal "$(post_state prod/app 4 first leaked)" 200
    tfledger export out --all
    for serial in 5 6; do
        assert_equal "$(post_state prod/app "$serial")" 200
    done
    tfledger purge prod/app 4 --yes
    tfledger purge prod/app --refusal 1 --yes
    tfledger prune --keep-versions 1 --yes
    run -1 tfledger show prod/app 1

    run -0 tfledger export out
    assert_contains "$output" 'versions/0000000004.tfstate, which was purged'
    run -1 grep -r leaked out
    assert_equal "$(<"$APP/versions/0000000001.tfstate")" "$(state_json 1)"
    tfledger export out --all

    cp -a out later
    tfledger purge prod/app 1 --yes
    assert_contains "$(tfledger export later)" 'versions/0000000001.tfstate, which was purged'

    node_start_empty restored
    tfledger migrate out --yes
    assert_json "$(tfledger history prod/app --json)" '[.versions[].serial]' '[6,5,3,2,1]'
}

@test "a rerun removes a deleted workspace's variables once they are purged" {
    tfledger workspace set prod/gone --var word=first
    tfledger workspace set prod/gone --tags web --var word=leaked
    tfledger workspace purge prod/gone --yes
    tfledger export out
    api DELETE /api/v2/organizations/prod/workspaces/gone
    tfledger export out
    grep -r leaked out

    cp -a out direct
    tfledger workspace purge prod/gone --yes
    assert_contains "$(tfledger export out)" 'which were purged'
    tfledger export direct --store "$STORE_URL"
    run -1 grep -r leaked out direct
    assert_json "$(<out/workspaces/prod%2Fgone)" .tags '["web"]'
}

@test "the manifest shows an export that did not finish" {
    tfledger export out
    mv out/states kept
    touch out/states
    run -1 tfledger export out
    assert_json "$(<out/tfledger-export.json)" .finished false
}

@test "an export of fewer states does not pass an unfinished one off as finished" {
    assert_equal "$(post_state dev/app 1)" 200
    tfledger export out
    jq '.finished = false' out/tfledger-export.json >manifest
    mv manifest out/tfledger-export.json

    run -2 tfledger export prod/ out
    assert_contains "$output" "did not finish"
    assert_json "$(<out/tfledger-export.json)" .finished false
    tfledger export out
    tfledger export prod/ out
}

@test "a half-imported state is not exported as current" {
    state_json 1 | api POST '/v1/states/half/-/import?source=test&id=1&expect=0&more=true' \
        --data-binary @-
    run -1 tfledger export out
    assert_contains "$output" 'half: it is half-imported'
    assert_equal "$(ls out/states)" prod%2Fapp
}

@test "workspaces are exported, verified, rekeyed and copied" {
    tfledger key new keys
    node_stop
    tfledger rekey --authenticate --wait 2s --store "$STORE_URL" --key-file keys --yes
    node_start main --key-file keys
    tfledger workspace set prod/app --tags web --var region=eu
    tfledger workspace set prod/app --sensitive --env TOKEN=hush
    expected=$(tfledger workspace show prod/app --json)

    assert_contains "$(tfledger export out)" "without their values"
    assert_json "$(<out/workspaces/prod%2Fapp)" '[.tags, [.variables[].value]]' '[["web"],["eu",null]]'
    assert_contains "$(tfledger checkpoint)" system/workspaces

    node_stop
    old=$(grep -v '^#' keys | grep .)
    tfledger key new keys
    tfledger rekey --wait 2s --store "$STORE_URL" --key-file keys --yes
    grep -vF "$old" keys >new-keys
    tfledger migrate "$STORE_URL" --store "file:$WORK/copy" --yes
    node_launch copy serve --store "file:$WORK/copy" --key-file new-keys
    assert_equal "$(tfledger workspace show prod/app --json)" "$expected"
    tfledger verify
    truncate -s -1 copy/system/workspaces/0000000002.zst
    run -1 tfledger verify
    assert_contains "$output" "change 2 of the workspace settings"
}
