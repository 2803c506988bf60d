#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/args/arguments.h"
#include "cli/args/help.h"
#include "cli/client/client.h"
#include "cli/output/output.h"

enum exit_code {
    EXIT_DONE,
    EXIT_REFUSED,
    EXIT_USAGE,
    EXIT_UNREACHABLE,
};

static enum exit_code exit_code_of(enum status status)
{
    switch (status) {
    case ST_OK:
        return EXIT_DONE;
    case ST_INVALID:
        return EXIT_USAGE;
    case ST_UNAVAILABLE:
    case ST_UNSURE:
        return EXIT_UNREACHABLE;
    default:
        return EXIT_REFUSED;
    }
}

/* If a standard stream is closed, a file of the store could get its descriptor, and then receive
 * our output. This opens a placeholder, to which writes still fail. */
static bool occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd) {
            return false;
        }
    }
    return true;
}

static bool names_state(const struct command *command)
{
    struct span operands = span_of(command->operands);

    return !command->names_token &&
           (span_starts_with(operands, "NAME") || span_starts_with(operands, "[NAME]"));
}

static enum status prepare_and_run(struct invocation *in, struct error *err)
{
    const struct command *command = in->command;
    const char *first = invocation_operand(in, 0);
    enum status status = settings_load(&in->settings, command->groups, err);

    if (status != ST_OK) {
        return status;
    }
    if (first != NULL && names_state(command) && name_parse(first, &in->state, err) != ST_OK) {
        return ST_INVALID;
    }
    if ((command->groups & FOR_CLIENT) != 0 && !command->opens_no_client) {
        status = client_open(&in->settings, &in->client, err);
    }
    if (status == ST_OK) {
        status = command->run(in, err);
    }
    client_free(in->client);
    return status;
}

static enum status run_command(char *const *words, bool wants_help, struct buf *out,
                               struct error *err)
{
    const struct command *command = NULL;
    SCOPED(invocation) in = {0};

    if (arguments_find_command(commands, &words, &command, err) != ST_OK) {
        error_append(err, " (see `tfledger --help`)");
        return ST_INVALID;
    }
    invocation_init(&in, command);
    if (!wants_help && arguments_parse(words, &in, err) != ST_OK) {
        error_append(err, " (see `tfledger %s --help`)", command->name);
        return ST_INVALID;
    }
    if (wants_help || invocation_has(&in, &flag_help)) {
        help_add_command(out, command);
        return ST_OK;
    }
    enum status status = prepare_and_run(&in, err);
    buf_move(out, in.json.len > 0 ? &in.json : &in.out);
    return status;
}

static enum status dispatch(char *const *words, struct buf *out, struct error *err)
{
    const char *first = words[0];
    bool wants_help =
        text_equals(first, "help") || text_equals(first, "--help") || text_equals(first, "-h");

    if (first == NULL) {
        help_add_overview(out);
        return error_set(err, ST_INVALID, "name a command");
    }
    if (text_equals(first, "--version") || text_equals(first, "version")) {
        buf_add_text(out, "tfledger " TFLEDGER_VERSION "\n");
        return ST_OK;
    }
    if (wants_help && words[1] == NULL) {
        help_add_overview(out);
        return ST_OK;
    }
    return run_command(words + wants_help, wants_help, out, err);
}

static enum status print_failure(enum status status, const struct error *err)
{
    if (status != ST_OK && err->message[0] != '\0') {
        output_note("%s", err->message);
    }
    return status;
}

int main(int argc, char **argv)
{
    SCOPED(buf) out = {0};
    struct error err = {0};
    struct error write_err = {0};

    if (argc < 1 || !occupy_closed_streams()) {
        return EXIT_USAGE;
    }
    signal(SIGPIPE, SIG_IGN);
    enum status status = dispatch(argv + 1, &out, &err);
    enum status written = print_failure(output_flush(&out, &write_err), &write_err);
    return (int)exit_code_of(print_failure(status, &err) != ST_OK ? status : written);
}
