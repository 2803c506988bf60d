#include "cli/args/options.h"

#include "base/text.h"

static void add_flag(struct options *options, const struct flag *flag)
{
    struct option_entry *option = &options->items[options->count++];

    *option = (struct option_entry){.shape = flag->shape, .help = flag->help, .flag = flag};
    text_copy(option->name.text, sizeof(option->name.text), flag->name);
}

void options_init(struct options *options, const struct command *command)
{
    *options = (struct options){
        .items = mem_resize(NULL, COMMAND_FLAGS_MAX + settings_count + 1, sizeof(*options->items)),
    };
    for (size_t i = 0; i < COMMAND_FLAGS_MAX && command->flags[i] != NULL; i++) {
        add_flag(options, command->flags[i]);
    }
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];

        if ((setting->groups & command->groups) != 0 && setting->kind != SETTING_SECRET) {
            options->items[options->count++] = (struct option_entry){
                setting_flag(setting), setting_shape(setting), setting->help, .setting = setting};
        }
    }
    add_flag(options, &flag_help);
}

void options_release(struct options *options)
{
    free(options->items);
    *options = (struct options){0};
}

void option_add_term(struct buf *out, const struct option_entry *option)
{
    buf_printf(out, "--%s", option->name.text);
    if (option->shape != NULL) {
        buf_printf(out, " %s", option->shape);
    }
}
