# shellcheck shell=bash
# Plain HTTP requests to the node at $URL, with $TFLEDGER_TOKEN.

# request METHOD PATH [CURL_ARGS...]: prints the reply's body.
request() {
    curl -q -sS --max-time 90 -u "test:$TFLEDGER_TOKEN" -X "$1" "${@:3}" "$URL$2"
}

# The same, but fails on an HTTP error.
api() {
    request "$@" --fail-with-body
}

# The same, but prints the status. The body goes to the file $REPLY_FILE, by default $WORK/reply.
status_of() {
    request "$@" -o "${REPLY_FILE:-$WORK/reply}" -w '%{http_code}\n'
}

# state_json SERIAL [LINEAGE [MARK]]: a small state, with MARK as its one output.
state_json() {
    printf '{"version":4,"terraform_version":"1.9.0","serial":%d,"lineage":"%s",' "$1" "${2:-first}"
    printf '"outputs":{"mark":{"value":"%s","type":"string"}},"resources":[]}\n' "${3:-none}"
}

# post_state NAME[?QUERY] SERIAL [LINEAGE [MARK]]: prints the status.
post_state() {
    state_json "${@:2}" | status_of POST "/state/$1" --data-binary @-
}

# lock_json ID
lock_json() {
    printf '{"ID":"%s","Operation":"OperationTypeApply","Who":"test@example"}\n' "$1"
}

# The number of the newest version of state $1.
head_version() {
    api GET "/v1/states/$1" | jq -e .version
}
