#!/usr/bin/env bats
# How the page's files are served.

load ../e2e/support/e2e

@test "the root is the page only for a caller that accepts HTML" {
    node_start
    run -0 curl -q -sS -i -H 'Accept: text/html,*/*' "$URL/"
    assert_contains "$output" "200 OK"
    assert_contains "$output" "Content-Security-Policy: default-src 'none'; script-src 'self';"
    assert_lacks "$output" unsafe

    assert_equal "$(status_of GET /)" 400
    assert_equal "$(status_of POST / -H 'Accept: text/html')" 400
    for path in /prod/app /page /page/ /page/app /page/index.html; do
        assert_equal "$(status_of GET "$path" -H 'Accept: text/html')" 400
    done
    assert_equal "$(status_of GET /state/prod/app -H 'Accept: text/html')" 404
}

@test "a file comes byte for byte, and not again while its ETag matches" {
    node_start
    assert_equal "$(status_of GET /page/parts/chart.js -D headers)" 200
    cmp reply "$ROOT/backend/web/page/parts/chart.js"
    assert_contains "$(<headers)" "Content-Type: text/javascript"
    assert_lacks "$(<headers)" no-store

    etag=$(sed -n 's/^ETag: \(".*"\).*/\1/p' headers)
    assert_equal "$(status_of GET /page/parts/chart.js -H "If-None-Match: W/$etag")" 304
    assert_equal "$(status_of GET /page/main.js -H "If-None-Match: $etag")" 200
    assert_contains "$(request GET /v1/whoami -i)" "Cache-Control: no-store"
}

@test "the paths that the clients print lead a browser to their views, and nowhere else" {
    node_start
    while read -r path view; do
        run -0 curl -q -sS -H 'Accept: text/html' -w '%{http_code} %{redirect_url}' "$URL$path"
        assert_equal "$output" "303 $URL/#/$view"
        assert_equal "$(status_of GET "$path")" 400
    done <<'END'
/app/settings/tokens?source=terraform-login tokens?source=terraform-login
/oauth/authorize?state=a%0d%0ab&redirect_uri=//x authorize?state=a%0D%0Ab&redirect_uri=%2F%2Fx
/app/acme/prod/ states/acme/prod
/app/acme/workspaces/a%23b states/acme/a%23b
/app/acme/prod/runs/run-1-YQ states/acme/prod/-/runs/run-1-YQ
END
}
