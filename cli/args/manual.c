#include "cli/args/manual.h"

#include <inttypes.h>

#include "base/units.h"
#include "cli/args/help.h"
#include "cli/args/options.h"

static void add_flags(struct buf *out, const struct manual_format *format,
                      const struct command *command)
{
    SCOPED(options) options = {0};
    SCOPED(buf) settings = {0};

    options_init(&options, command);
    if (command->flags[0] != NULL && format->table != NULL) {
        format->table(out, "Flag");
    }
    for (size_t i = 0; i < options.count; i++) {
        const struct option_entry *option = &options.items[i];
        SCOPED(buf) term = {0};

        if (option->setting != NULL) {
            buf_printf(&settings, "%s --%s", settings.len == 0 ? "Settings:" : ",",
                       option->name.text);
        } else if (option->flag != &flag_help) {
            option_add_term(&term, option);
            format->row(out, term.data, option->help);
        }
    }
    if (command != &command_serve && command->groups == command_serve.groups) {
        format->paragraph(out, "Settings: those of `serve`");
    } else if (settings.len > 0) {
        format->paragraph(out, settings.data);
    }
}

void manual_add_commands(struct buf *out, const struct manual_format *format)
{
    for (const struct command *const *row = commands; *row != NULL; row++) {
        const struct command *command = *row;
        SCOPED(buf) synopsis = {0};
        SCOPED_FREE char *about = mem_printf("%s. %s", command->summary, command->details);

        if (command_heading(command) != NULL) {
            format->heading(out, "COMMANDS", command_heading(command));
        }
        buf_add_text(&synopsis, "tfledger ");
        help_add_synopsis(&synopsis, command);
        format->command(out, command->name, synopsis.data);
        format->paragraph(out, about);
        format->example(out, command->example);
        add_flags(out, format, command);
    }
}

static void add_bound(struct buf *out, const struct setting *setting, const char *side,
                      int64_t bound)
{
    if (setting->kind == SETTING_COUNT) {
        buf_printf(out, " The %s is %" PRId64 ".", side, bound);
    } else {
        buf_printf(
            out, " The %s is %s.", side,
            (setting->kind == SETTING_SIZE ? units_size(bound) : units_duration(bound)).text);
    }
}

static void add_meaning(struct buf *out, const struct setting *setting)
{
    buf_printf(out, "%s.", setting->help);
    if (setting->fallback != NULL) {
        buf_printf(out, " The default is `%s`.", setting->fallback);
    }
    if (setting->min == 1) {
        buf_add_text(out, " It cannot be 0.");
    } else if (setting->min > 1) {
        add_bound(out, setting, "minimum", setting->min);
    }
    if (setting->max > 0) {
        add_bound(out, setting, "maximum", setting->max);
    }
    if (setting->never_empty) {
        buf_add_text(out, " Its variable may not be empty.");
    }
    if (setting->not_in_file) {
        buf_add_text(out, " It cannot be set in the file.");
    }
    if (setting->kind == SETTING_SECRET) {
        buf_printf(out, " It is secret, so it has no flag: use the file, or `%s`.",
                   setting_variable(setting).text);
    }
}

void manual_add_settings(struct buf *out, const struct manual_format *format)
{
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        const char *shape = setting->kind == SETTING_SWITCH   ? "on|off"
                            : setting->kind == SETTING_SECRET ? "SECRET"
                                                              : setting_shape(setting);
        SCOPED_FREE char *term = mem_printf("%s = %s", setting->name, shape);
        SCOPED(buf) meaning = {0};

        if (setting->starts_topic != NULL) {
            format->heading(out, "SETTINGS", setting->starts_topic);
        }
        if (setting->starts_topic != NULL && format->table != NULL) {
            format->table(out, "Setting");
        }
        add_meaning(&meaning, setting);
        format->row(out, term, meaning.data);
    }
}
