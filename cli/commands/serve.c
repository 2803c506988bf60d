/* serve, and lockd, which serves only the locks. */
#include "cli/command.h"
#include "cli/output/welcome.h"

static enum status run_serve(struct invocation *in, struct error *err)
{
    return daemon_run(&in->settings, in->command == &command_lockd, welcome_print, err);
}

const struct command command_serve = {
    .name = "serve",
    .summary = "Run the server",
    .details =
        "Without --store, states are kept in ~/.local/share/tfledger/store. The first start makes "
        "an admin token and saves it beside that folder. The server logs to standard error. Once "
        "it listens, it prints an example backend block and the exports for the token on standard "
        "output. If the store or Redis is down at the start, it waits for the time set by --wait, "
        "and then exits with 3. It exits with 1 if it refuses the store, such as one that was "
        "never set up. On SIGTERM or SIGINT it finishes the requests in flight, and exits with 0.",
    .example = "tfledger serve --store s3://states/prod --locks redis://127.0.0.1:6379",
    .groups = FOR_SERVER,
    .run = run_serve,
};

const struct command command_lockd = {
    .name = "lockd",
    .summary = "Run a server that only serves locks",
    .details =
        "Use it if clients have a separate lock_address. It also warns of old locks. Give it the "
        "same store, lock service, admin token and key file as the servers that take the writes.",
    .example = "tfledger lockd --config /etc/tfledger/tfledger.ini --listen 127.0.0.1:8081",
    .groups = FOR_SERVER,
    .run = run_serve,
};
