#include "cli/output/force_command.h"

#include <string.h>

#include "base/text.h"

/* An address with a query or a user may hold a credential, so it is left for the user to fill in.
 */
static void add_argument(struct buf *out, const char *text)
{
    bool may_be_secret = strstr(text, "://") != NULL && !span_starts_with(span_of(text), "s3://") &&
                         strpbrk(text, "?@") != NULL;

    text_add_shell_word(out, may_be_secret ? "ADDRESS" : text);
}

static void add_flag(struct buf *out, const char *name, const char *value)
{
    buf_printf(out, " --%s", name);
    if (value != NULL) {
        buf_add_char(out, ' ');
        add_argument(out, value);
    }
}

char *force_command(const struct invocation *in, const char *name)
{
    struct buf out = {0};

    buf_printf(&out, "tfledger %s", in->command->name);
    for (size_t i = 0; i < in->operands.count; i++) {
        buf_add_char(&out, ' ');
        add_argument(&out, in->operands.items[i]);
    }
    for (const struct flag *const *flag = in->command->flags; *flag != NULL; flag++) {
        SCOPED(strings) values = {0};

        if (!text_list_has("dry-run,check,yes,json,force,only", (*flag)->name)) {
            invocation_values(in, *flag, &values);
        }
        for (size_t i = 0; i < values.count; i++) {
            add_flag(&out, (*flag)->name, (*flag)->shape != NULL ? values.items[i] : NULL);
        }
    }
    for (const struct setting *row = settings_table; row < settings_table + settings_count; row++) {
        const struct setting_value *value =
            (const void *)((const char *)&in->settings + row->offset);

        if (value->source == SOURCE_FLAG) {
            buf_printf(&out, " --%s=", setting_flag(row).text);
            add_argument(&out, value->text);
        }
    }
    /* `import` names its one state already. */
    if (in->command == &command_migrate) {
        add_flag(&out, "only", name);
    }
    add_flag(&out, "force", NULL);
    return buf_detach(&out);
}
