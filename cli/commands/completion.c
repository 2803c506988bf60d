#include "cli/completion/completion.h"

#include "base/text.h"
#include "cli/args/man_page.h"

static enum status run_completion(struct invocation *in, struct error *err)
{
    const char *kind = invocation_operand(in, 0);

    if (text_equals(kind, "bash")) {
        completion_add_bash(&in->out, commands);
    } else if (text_equals(kind, "zsh")) {
        completion_add_zsh(&in->out, commands);
    } else if (text_equals(kind, "man")) {
        man_page_add(&in->out);
    } else {
        return error_set(err, ST_INVALID, "completion takes bash, zsh or man, not \"%s\"", kind);
    }
    return ST_OK;
}

const struct command command_completion = {
    .name = "completion",
    .operands = "bash|zsh|man",
    .summary = "Print a shell's completion, or the man page",
    .details = "The package and `make install` put all three in place. Source the one for zsh "
               "after `compinit`, or save it as _tfledger in `fpath`. Read the man page with "
               "`tfledger completion man | man -l -`.",
    .example = "source <(tfledger completion bash)",
    .run = run_completion,
};
