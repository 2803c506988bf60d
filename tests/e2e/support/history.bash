# shellcheck shell=bash
# Comparing what two servers hold: `load support/history`.

# Prints each version of each state at $URL: its name, time, first author and the digest of its bytes.
all_history() {
    local name path number rest
    while read -r path name; do
        while read -r number rest; do
            echo "$name $number $rest $(api GET "/state/$path?version=$number" 2>&1 | cksum)"
        done < <(api GET "/v1/states/$path/-/versions" |
            jq -r '.versions[] | "\(.version) \(.original_time // .time) \((.origin // .).actor)"')
    done < <(api GET '/v1/states?all=true' | jq -r '.states[].name | "\(@uri) \(.)"')
}

# node_start_empty NAME: a node on a new store, $WORK/NAME.
node_start_empty() {
    node_launch "$1" serve --store "file:$WORK/$1" --create
}
