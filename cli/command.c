#include "cli/command.h"

#include <string.h>

#include "base/text.h"

const struct command *const commands[] = {
#define X(id) &command_##id,
    COMMANDS(COMMANDS_SKIP_TASK, X)
#undef X
        NULL,
};

const char *command_heading(const struct command *command)
{
    static const struct {
        const char *task;
        const struct command *command;
    } rows[] = {
#define TASK(title) {.task = (title)},
#define X(id) {.command = &command_##id},
        COMMANDS(TASK, X)
#undef X
#undef TASK
    };

    for (size_t i = 1; i < COUNT_OF(rows); i++) {
        if (rows[i].command == command) {
            return rows[i - 1].task;
        }
    }
    return NULL;
}

const struct flag flag_dry_run = {"dry-run", .help = "Show what would be done, and change nothing"};
const struct flag flag_force = {
    "force", .help = "Replace a state that has changed here, or was here before. This is recorded"};
const struct flag flag_help = {"help", .help = "Show this help"};
const struct flag flag_json = {"json", .help = "Print JSON, as the API gives it"};
const struct flag flag_limit = {"limit", "N", .help = "Show only the newest N"};
const struct flag flag_reason = {"reason", "TEXT", .help = "Record this as the reason"};
const struct flag flag_yes = {"yes", .help = "Go ahead without asking"};

void invocation_init(struct invocation *in, const struct command *command)
{
    *in = (struct invocation){.command = command};
    settings_init(&in->settings);
}

void invocation_release(struct invocation *in)
{
    strings_release(&in->operands);
    strings_release(&in->flags);
    settings_release(&in->settings);
    buf_release(&in->out);
    buf_release(&in->json);
}

const char *invocation_operand(const struct invocation *in, size_t index)
{
    return index < in->operands.count ? in->operands.items[index] : NULL;
}

bool invocation_has(const struct invocation *in, const struct flag *flag)
{
    return invocation_value(in, flag) != NULL;
}

const char *invocation_value(const struct invocation *in, const struct flag *flag)
{
    for (size_t i = 0; i < in->flags.count; i += 2) {
        if (strcmp(in->flags.items[i], flag->name) == 0) {
            return in->flags.items[i + 1];
        }
    }
    return NULL;
}

void invocation_values(const struct invocation *in, const struct flag *flag, struct strings *out)
{
    for (size_t i = 0; i < in->flags.count; i += 2) {
        if (strcmp(in->flags.items[i], flag->name) == 0) {
            strings_add(out, span_of(in->flags.items[i + 1]));
        }
    }
}

enum status argument_number(const char *text, const char *what, int64_t *number, struct error *err)
{
    int64_t parsed = 0;

    if (text != NULL && (!text_to_number(span_of(text), INT64_MAX, &parsed) || parsed == 0)) {
        return error_set(err, ST_INVALID, "%s must be a whole number from 1 up, not \"%s\"", what,
                         text);
    }
    *number = parsed;
    return ST_OK;
}
