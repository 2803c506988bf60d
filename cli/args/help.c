#include "cli/args/help.h"

#include <string.h>

#include "cli/args/options.h"

enum {
    LINE_WIDTH = 80,
    TERM_WIDTH = 30
};

void help_add_wrapped(struct buf *out, const char *text, const char *margin)
{
    int indent = (int)strlen(margin);
    int column = indent;

    while (*text != '\0') {
        int len = (int)strcspn(text, " ");

        if (column > indent && column + 1 + len > LINE_WIDTH) {
            buf_printf(out, "\n%s", margin);
            column = indent;
        }
        buf_printf(out, "%s%.*s", column > indent ? " " : "", len, text);
        column += len + (column > indent);
        text += len + (text[len] == ' ');
    }
    buf_add_char(out, '\n');
}

static void add_entry(struct buf *out, const char *term, const char *meaning)
{
    SCOPED_FREE char *margin = mem_printf("%*s", TERM_WIDTH, "");
    int gap = TERM_WIDTH - 2 - (int)strlen(term);

    buf_printf(out, "  %s%s%*s", term, gap < 2 ? "\n" : "", gap < 2 ? TERM_WIDTH : gap, "");
    help_add_wrapped(out, meaning, margin);
}

void help_add_synopsis(struct buf *out, const struct command *command)
{
    buf_add_text(out, command->name);
    if (command->operands != NULL) {
        buf_printf(out, " %s", command->operands);
    }
    for (size_t i = 0; i < COMMAND_FLAGS_MAX && command->flags[i] != NULL; i++) {
        if (command->flags[i]->required) {
            buf_printf(out, " --%s %s", command->flags[i]->name, command->flags[i]->shape);
        }
    }
}

void help_add_overview(struct buf *out)
{
    buf_add_text(out, "tfledger is a state server for Terraform and OpenTofu.\n\n"
                      "Usage: tfledger COMMAND [ARGUMENTS] [FLAGS]\n");
    for (const struct command *const *row = commands; *row != NULL; row++) {
        SCOPED(buf) synopsis = {0};

        if (command_heading(*row) != NULL) {
            buf_printf(out, "\n%s:\n", command_heading(*row));
        }
        help_add_synopsis(&synopsis, *row);
        add_entry(out, synopsis.data, (*row)->summary);
    }
    buf_add_text(out, "\n`tfledger COMMAND --help` shows a command's flags and an example.\n"
                      "`tfledger --version` prints the release.\n"
                      "Exit codes: " HELP_EXIT_CODES "\n" HELP_DOCS "\n");
}

static void add_option(struct buf *out, const struct option_entry *option)
{
    SCOPED(buf) term = {0};
    SCOPED(buf) meaning = {0};

    option_add_term(&term, option);
    buf_add_text(&meaning, option->help);
    if (option->shape != NULL && option->setting != NULL && option->setting->fallback != NULL) {
        buf_printf(&meaning, ". The default is %s", option->setting->fallback);
    }
    add_entry(out, term.data, meaning.data);
}

static void add_secrets(struct buf *out, const struct command *command)
{
    const char *heading = "\nSecrets, which have no flag:\n";

    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];

        if ((setting->groups & command->groups) != 0 && setting->kind == SETTING_SECRET) {
            buf_add_text(out, heading);
            heading = "";
            add_entry(out, setting_variable(setting).text, setting->help);
        }
    }
}

void help_add_command(struct buf *out, const struct command *command)
{
    SCOPED(options) options = {0};
    SCOPED_FREE char *about = mem_printf("%s. %s", command->summary, command->details);

    buf_add_text(out, "Usage: tfledger ");
    help_add_synopsis(out, command);
    buf_add_text(out, " [FLAGS]\n\n");
    help_add_wrapped(out, about, "");
    buf_printf(out, "\nExample:\n  %s\n\nFlags:\n", command->example);
    options_init(&options, command);
    for (size_t i = 0; i < options.count; i++) {
        if (options.items[i].flag != NULL) {
            add_option(out, &options.items[i]);
        }
    }
    buf_add_text(out, "\nSettings, where --some-name is also TFLEDGER_SOME_NAME:\n");
    for (size_t i = 0; i < options.count; i++) {
        if (options.items[i].setting != NULL) {
            add_option(out, &options.items[i]);
        }
    }
    add_secrets(out, command);
}
