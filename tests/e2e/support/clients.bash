# shellcheck shell=bash
# Running $CLIENT, offline. A stack is a folder in $WORK; only the built-in provider is at hand.

client_setup() {
    require_program "$CLIENT"
    mkdir -p "$WORK/no-providers"
    printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' \
        "$WORK/no-providers" >"$WORK/client.tfrc"
    export CHECKPOINT_DISABLE=1 TF_CLI_CONFIG_FILE=$WORK/client.tfrc TF_IN_AUTOMATION=1 TF_INPUT=0
    export TF_CLI_ARGS=-no-color TF_HTTP_USERNAME=test TF_HTTP_PASSWORD=$TFLEDGER_TOKEN
}

# tf STACK ARGS...
tf() {
    "$CLIENT" "-chdir=$WORK/$1" "${@:2}"
}

# stack_new STACK NAME [SETTING...]: a stack for state NAME at $URL, with `count` resources.
# The settings, if any, take the place of the lock addresses.
stack_new() {
    local address=$URL/state/$2 settings=("${@:3}")
    ((${#settings[@]} > 0)) || settings=("lock_address = \"$address\"" "unlock_address = \"$address\"")
    stack_write "$1" 'backend "http"' "address = \"$address\"" "${settings[@]}"
    tf "$1" init >/dev/null
}

# stack_write STACK BLOCK LINE...: the stack's files, with its state in that block.
stack_write() {
    mkdir -p "$WORK/$1"
    cat >"$WORK/$1/main.tf" <<END
terraform {
  $2 {
    $(printf '%s\n' "${@:3}")
  }
}

variable "items" { default = 2 }

resource "terraform_data" "item" {
  count = var.items
  input = "item-\${count.index}"
}

output "ids" { value = terraform_data.item[*].id }
END
}

# apply STACK [ARGS...]
apply() {
    tf "$1" apply -auto-approve "${@:2}"
}

# assert_no_changes STACK [ARGS...]
assert_no_changes() {
    tf "$1" plan -detailed-exitcode "${@:2}" || fail "the plan of $1 is not empty"
}

# Adds a resource whose creation lasts until gate_open. Its shell also ends with the client.
stack_add_gate() {
    cat >"$WORK/$1/gate.tf" <<END
resource "terraform_data" "gate" {
  depends_on = [terraform_data.item]
  provisioner "local-exec" {
    command = "cd '$WORK'; touch reached; until [ -e open ] || ! kill -0 \$PPID; do sleep 0.05; done"
  }
}
END
}

gate_await() {
    eventually test -e "$WORK/reached"
}

gate_open() {
    touch "$WORK/open"
}

# client_start STACK ARGS...: in the background, with its output in $WORK/STACK.out, and its input
# from $CLIENT_INPUT, if that is set.
client_start() {
    : >"$WORK/$1.out"
    (
        process_close_inherited
        exec "$CLIENT" "-chdir=$WORK/$1" "${@:2}"
    ) <>"${CLIENT_INPUT:-/dev/null}" >"$WORK/$1.out" 2>&1 &
    echo $! >"$WORK/$1.client"
}

# client_await STACK STATUS: fails unless it ends with that status.
client_await() {
    local pid status=0
    pid=$(<"$WORK/$1.client")
    process_await_end "$pid" 120 || fail "the client in $1 does not end" || return
    rm "$WORK/$1.client"
    wait "$pid" || status=$?
    ((status == $2)) || fail "the client in $1 exited with $status, not $2:" "$(<"$WORK/$1.out")"
}

client_kill() {
    process_end "$(<"$WORK/$1.client")" KILL
    client_await "$1" 137
}

clients_end() {
    local file
    gate_open
    for file in "$WORK"/*.client; do
        [[ ! -f $file ]] || process_end "$(<"$file")" KILL
    done
}
