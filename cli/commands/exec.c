#include "cli/exec/child.h"
#include "cli/exec/command_line.h"
#include "cli/exec/intercept.h"
#include "cli/exec/run.h"

static const struct flag flag_expect = {
    "expect", "NAME", .help = "Stop unless the folder uses this state, or one of this pattern"};
static const struct flag flag_allow_destroy = {
    "allow-destroy", .help = "Let a destroy go ahead in a protected state, without asking"};
static const struct flag flag_audience = {
    "audience", "TEXT", .help = "The audience of GitHub's JWT, if it is not the server's URL"};

static struct exec_request request_of(const struct invocation *in)
{
    return (struct exec_request){.words = &in->operands,
                                 .folder = ".",
                                 .settings = &in->settings,
                                 .expect = invocation_value(in, &flag_expect),
                                 .audience = invocation_value(in, &flag_audience),
                                 .allow_destroy = invocation_has(in, &flag_allow_destroy)};
}

static enum status run_program(const struct invocation *in, int *ending, struct error *err)
{
    SCOPED(intercepted) call = {0};
    enum status status = intercepted_init(&call, in, err);
    struct exec_request request = request_of(status == ST_OK ? &call.in : in);

    intercept_allow_client();
    if (status == ST_ABSENT) {
        return program_is_client(in->operands.items[0]) ? exec_run_client(&request, ending, err)
                                                        : intercept_run(in, ending, err);
    }
    request.words = &call.words;
    request.folder = call.folder;
    request.first_exec = call.first_exec;
    request.notes = call.notes;
    request.script = call.script;
    return status == ST_OK ? exec_run_client(&request, ending, err) : status;
}

static enum status run_exec(struct invocation *in, struct error *err)
{
    const char *expect = invocation_value(in, &flag_expect);
    struct name pattern;
    int ending = 0;

    if (expect != NULL && name_pattern_or_prefix_parse(expect, &pattern, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "--expect");
    }
    enum status status = run_program(in, &ending, err);
    if (status == ST_OK) {
        child_end_alike(ending);
    }
    return status;
}

const struct command command_exec = {
    .name = "exec",
    .operands = "COMMAND...",
    .summary = "Run Terraform, OpenTofu or Terragrunt with safeguards",
    .details = "It prints which state the folder uses, gives the client its credential and its "
               "context, and checks the state's binding and protection first. It keeps the lock "
               "alive with heartbeats, frees it if the client dies, and hands in errored.tfstate. "
               "The exit code is the command's. See docs/reference/exec.md.",
    .example = "tfledger exec --expect prod/app -- tofu apply",
    .flags = {&flag_expect, &flag_allow_destroy, &flag_audience},
    .groups = FOR_CLIENT,
    .opens_no_client = true,
    .takes_command = true,
    .run = run_exec,
};
