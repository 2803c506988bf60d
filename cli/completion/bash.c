#include "base/text.h"
#include "cli/args/options.h"
#include "cli/completion/completion.h"
#include "cli/completion/offer.h"

/* Bash splits words at = and :, so the line is split anew, and only the part after the last of them
 * is replaced. */
static const char driver[] =
    "_tfledger() {\n"
    "    local line=${COMP_LINE:0:COMP_POINT} typed word current previous command='' flags\n"
    "    local operands offer='' name\n"
    "    local -A values\n"
    "    IFS=$' \\t' read -a typed <<<\"${line}x\"\n"
    "    current=${typed[-1]%x} previous=${typed[-2]}\n"
    "    typed=(\"${typed[@]:1:${#typed[@]}-2}\")\n"
    "    if _tfledger_command \"${typed[0]-} ${typed[1]-}\" || _tfledger_command \"${typed[0]-}\"\n"
    "    then\n"
    "        if [[ $current == --*=* ]]; then\n"
    "            offer=${values[${current%%=*}]-} current=${current#*=}\n"
    "        elif [[ $current == -* ]]; then\n"
    "            offer=$flags\n"
    "        elif [[ $previous == --* ]]; then\n"
    "            offer=${values[$previous]-$operands}\n"
    "        else\n"
    "            offer=$operands\n"
    "        fi\n"
    "    else\n"
    "        [[ ${typed[0]-} != help ]] || typed=(\"${typed[@]:1}\")\n"
    "        for word in \"${typed[@]}\"; do command+=\"$word \"; done\n"
    "        for name in \"${_tfledger_names[@]}\"; do\n"
    "            [[ $name == \"$command\"* ]] || continue\n"
    "            name=${name#\"$command\"}\n"
    "            [[ \"$offer \" == *\" ${name%% *} \"* ]] || offer+=\" ${name%% *}\"\n"
    "        done\n"
    "    fi\n"
    "    COMPREPLY=()\n"
    "    if [[ $offer == / ]]; then\n"
    "        compopt -o default\n"
    "        return\n"
    "    fi\n"
    "    for word in $offer; do\n"
    "        [[ $word != \"$current\"* ]] || COMPREPLY+=(\"${word#\"${current%\"$2\"}\"}\")\n"
    "    done\n"
    "}\n\n"
    "complete -F _tfledger tfledger\n";

static void add_offer(struct buf *out, const char *shape)
{
    SCOPED(buf) words = {0};

    text_add_shell_word(out, offer_for(shape, &words) == OFFER_FILES ? "/" : buf_text(&words));
}

static void add_command(struct buf *out, const struct command *command)
{
    SCOPED(options) options = {0};

    options_init(&options, command);
    buf_printf(out, "    '%s')\n        operands=", command->name);
    add_offer(out, command->operands);
    buf_add_text(out, "\n        flags='");
    for (size_t i = 0; i < options.count; i++) {
        buf_printf(out, " --%s", options.items[i].name.text);
    }
    buf_add_text(out, "'\n        values=(");
    for (size_t i = 0; i < options.count; i++) {
        if (options.items[i].shape != NULL) {
            buf_printf(out, " [--%s]=", options.items[i].name.text);
            add_offer(out, options.items[i].shape);
        }
    }
    buf_add_text(out, ")\n        ;;\n");
}

void completion_add_bash(struct buf *out, const struct command *const *table)
{
    buf_add_text(out, "# From `tfledger completion bash`. An offer is a list of words, or / for "
                      "files.\n\n_tfledger_names=(");
    for (const struct command *const *row = table; *row != NULL; row++) {
        buf_printf(out, "'%s' ", (*row)->name);
    }
    buf_add_text(out, "help --help --version)\n\n_tfledger_command() {\n    case $1 in\n");
    for (const struct command *const *row = table; *row != NULL; row++) {
        add_command(out, *row);
    }
    buf_printf(out, "    *) return 1 ;;\n    esac\n}\n\n%s", driver);
}
