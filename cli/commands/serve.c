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
    .details = "Without --store, states are kept in ~/.local/share/tfledger/store. The first start "
               "makes an admin token and saves it beside that folder. SIGTERM finishes the "
               "requests in flight.",
    .example = "tfledger serve --store s3://states/prod --locks redis://127.0.0.1:6379 --create",
    .groups = FOR_SERVER,
    .run = run_serve,
};

const struct command command_lockd = {
    .name = "lockd",
    .summary = "Run only the lock routes and the lock watcher",
    .details = "This is for a separate lock_address. Give it the same store, locks and token as "
               "the servers that take the writes.",
    .example = "tfledger lockd --config /etc/tfledger/tfledger.ini --listen 127.0.0.1:8081",
    .groups = FOR_SERVER,
    .run = run_serve,
};
