# shellcheck shell=bash
# The OIDC issuer of issuer.mjs, as a CI platform has one. Loaded after support/e2e.

# Sets $ISSUER to its URL. Its certificate is $WORK/tls.crt.
issuer_start() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=issuer \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$WORK/tls.key" -out "$WORK/tls.crt" 2>/dev/null
    (
        process_close_inherited
        cd "$WORK" && exec node "$ROOT/tests/e2e/support/issuer.mjs"
    ) </dev/null >"$WORK/issuer.log" 2>&1 &
    echo $! >"$WORK/issuer.pid"
    eventually test -s "$WORK/issuer.url"
    ISSUER=$(<"$WORK/issuer.url")
}

# issuer_ask PATH
issuer_ask() {
    curl -fsS --cacert "$WORK/tls.crt" "$ISSUER/$1"
}

issuer_end() {
    [[ ! -f $WORK/issuer.pid ]] || process_end "$(<"$WORK/issuer.pid")" KILL
}
