# shellcheck shell=bash

# scenario NAME [ARGS...]: runs tests/web/NAME.js, which drives Chromium on the node at $URL.
scenario() {
    require_program node chromium
    node "$BATS_TEST_DIRNAME/$1.js" "${@:2}"
}
