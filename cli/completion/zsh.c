#include <string.h>

#include "base/text.h"
#include "cli/args/options.h"
#include "cli/completion/completion.h"
#include "cli/completion/offer.h"

static const char driver[] =
    "_tfledger() {\n"
    "    local -a specs names offers\n"
    "    local name family rest skip=0\n"
    "    if ((CURRENT > 3)) && _tfledger_command \"$words[2] $words[3]\"; then\n"
    "        skip=2\n"
    "    elif ((CURRENT > 2)) && _tfledger_command \"$words[2]\"; then\n"
    "        skip=1\n"
    "    fi\n"
    "    if ((skip)); then\n"
    "        shift $skip words\n"
    "        ((CURRENT -= skip))\n"
    "        _arguments -S : $specs\n"
    "        return\n"
    "    fi\n"
    "    for name in \"${(@)words[2,CURRENT-1]}\"; do\n"
    "        [[ $name == help ]] || family+=\"$name \"\n"
    "    done\n"
    "    _tfledger_names\n"
    "    for name in $names; do\n"
    "        [[ $name == \"$family\"* ]] || continue\n"
    "        rest=${name#\"$family\"}\n"
    "        [[ ${rest%%:*} != *' '* ]] || rest=${rest%% *}\n"
    "        offers+=($rest)\n"
    "    done\n"
    "    offers=(${(u)offers})\n"
    "    _describe command offers\n"
    "}\n\n"
    "# Loaded from fpath, or else sourced.\n"
    "if [[ $funcstack[1] == _tfledger ]]; then\n"
    "    _tfledger \"$@\"\n"
    "else\n"
    "    compdef _tfledger tfledger\n"
    "fi\n";

/* For a part of a spec of _arguments. */
static void add_escaped(struct buf *out, const char *text)
{
    for (; *text != '\0'; text++) {
        if (strchr("\\[]:", *text) != NULL) {
            buf_add_char(out, '\\');
        }
        buf_add_char(out, *text);
    }
}

static void add_value(struct buf *spec, const char *shape)
{
    SCOPED(buf) words = {0};
    enum offer offer = offer_for(shape, &words);

    buf_add_char(spec, ':');
    add_escaped(spec, shape);
    if (offer == OFFER_FILES) {
        buf_add_text(spec, ":_files");
        return;
    }
    /* Even with no words: a bare message would keep zsh from completing a flag in its place. */
    buf_add_text(spec, ":(");
    add_escaped(spec, buf_text(&words));
    buf_add_char(spec, ')');
}

static void add_element(struct buf *out, const char *text)
{
    buf_add_text(out, "        ");
    text_add_shell_word(out, text);
    buf_add_char(out, '\n');
}

static void add_option(struct buf *out, const struct option_entry *option)
{
    SCOPED(buf) spec = {0};

    buf_printf(&spec, "%s--%s%s[", option->flag != NULL && option->flag->repeats ? "*" : "",
               option->name.text, option->shape != NULL ? "=" : "");
    add_escaped(&spec, option->help);
    buf_add_char(&spec, ']');
    if (option->shape != NULL) {
        add_value(&spec, option->shape);
    }
    add_element(out, spec.data);
}

static void add_command(struct buf *out, const struct command *command)
{
    SCOPED(options) options = {0};
    SCOPED(buf) operands = {0};

    options_init(&options, command);
    buf_printf(out, "    '%s') specs=(\n", command->name);
    for (size_t i = 0; i < options.count; i++) {
        add_option(out, &options.items[i]);
    }
    if (command->operands != NULL) {
        buf_add_char(&operands, '*');
        add_value(&operands, command->operands);
        add_element(out, operands.data);
    }
    buf_add_text(out, "    ) ;;\n");
}

void completion_add_zsh(struct buf *out, const struct command *const *table)
{
    buf_add_text(out, "#compdef tfledger\n# From `tfledger completion zsh`.\n\n"
                      "_tfledger_names() {\n    names=(\n");
    for (const struct command *const *row = table; *row != NULL; row++) {
        SCOPED_FREE char *entry = mem_printf("%s:%s", (*row)->name, (*row)->summary);

        add_element(out, entry);
    }
    buf_add_text(out, "    )\n}\n\n_tfledger_command() {\n    case $1 in\n");
    for (const struct command *const *row = table; *row != NULL; row++) {
        add_command(out, *row);
    }
    buf_printf(out, "    *) return 1 ;;\n    esac\n}\n\n%s", driver);
}
