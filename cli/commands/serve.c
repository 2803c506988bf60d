#include "cli/command.h"
#include "cli/output/welcome.h"

static enum status run(struct invocation *in, struct error *err)
{
    return daemon_run(&in->settings, false, welcome_print, err);
}

const struct command command_serve = {
    .name = "serve",
    .summary = "Run the server",
    .details = "Without --store, states are kept in ~/.local/share/tfledger/store. The first start "
               "makes an admin token and saves it beside that folder. SIGTERM finishes the "
               "requests in flight.",
    .example = "tfledger serve --store s3://states/prod --locks redis://127.0.0.1:6379 --create",
    .groups = FOR_SERVER,
    .run = run,
};
