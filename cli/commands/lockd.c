#include "cli/command.h"
#include "cli/output/welcome.h"

static enum status run(struct invocation *in, struct error *err)
{
    return daemon_run(&in->settings, true, welcome_print, err);
}

const struct command command_lockd = {
    .name = "lockd",
    .summary = "Run only the lock routes and the lock watcher",
    .details = "This is for a separate lock_address. Give it the same store, locks and token as "
               "the servers that take the writes.",
    .example = "tfledger lockd --config /etc/tfledger/tfledger.ini --listen 127.0.0.1:8081",
    .groups = FOR_SERVER,
    .run = run,
};
