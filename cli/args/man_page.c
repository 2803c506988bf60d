#include "cli/args/man_page.h"

#include "base/text.h"
#include "cli/args/help.h"
#include "cli/args/manual.h"

/* Each of these would otherwise be markup, or be typeset as something that a shell does not take.
 */
static const char *escape_of(uint32_t character)
{
    switch (character) {
    case '\\':
        return "\\e";
    case '-':
        return "\\-";
    case '\'':
        return "\\(aq";
    case '`':
        return "\\(ga";
    case '^':
        return "\\(ha";
    case '~':
        return "\\(ti";
    case '\n':
        return "\n\\&";
    default:
        return NULL;
    }
}

/* A line of text in the font that `font` names: R or B. */
static void add_line(struct buf *out, char font, const char *text)
{
    struct span rest = span_of(text);

    buf_printf(out, "\\&\\f%c", font);
    while (rest.len > 0) {
        uint32_t character = 0;

        text_next_char(&rest, &character);
        if (escape_of(character) != NULL) {
            buf_add_text(out, escape_of(character));
        } else if (character > '~') {
            buf_printf(out, "\\[u%04X]", character);
        } else {
            buf_add_char(out, (char)character);
        }
    }
    buf_add_text(out, "\\fR\n");
}

static void add_paragraph(struct buf *out, const char *text)
{
    buf_add_text(out, ".PP\n");
    add_line(out, 'R', text);
}

static void add_entry(struct buf *out, const char *term, const char *meaning)
{
    buf_add_text(out, ".TP\n");
    add_line(out, 'B', term);
    add_line(out, 'R', meaning);
}

static void add_heading(struct buf *out, const char *part, const char *title)
{
    buf_printf(out, ".SH \"%s: %s\"\n", part, title);
}

static void add_command(struct buf *out, const char *name, const char *synopsis)
{
    (void)name;
    buf_add_text(out, ".SS\n");
    add_line(out, 'B', synopsis);
}

static void add_example(struct buf *out, const char *command_line)
{
    buf_add_text(out, ".IP\n");
    add_line(out, 'B', command_line);
}

static const struct manual_format roff = {
    .heading = add_heading,
    .command = add_command,
    .paragraph = add_paragraph,
    .example = add_example,
    .row = add_entry,
};

static void add_files(struct buf *out)
{
    buf_add_text(out, ".SH FILES\n");
    add_entry(out, "~/.local/share/tfledger/",
              "The store and the admin token, unless others are set.");
    add_entry(out, "/etc/tfledger/tfledger.ini",
              "The settings of tfledger.service. Root's commands find the service and its token "
              "with TFLEDGER_CONFIG set to this file.");
    add_entry(out, "/etc/tfledger/environment", "The secrets of tfledger.service.");
    add_entry(out, "/var/lib/tfledger/", "The store and the admin token of tfledger.service.");
}

void man_page_add(struct buf *out)
{
    buf_add_text(out, ".TH TFLEDGER 1 \"\" \"tfledger " TFLEDGER_VERSION "\"\n.nh\n.ad l\n"
                      ".SH NAME\ntfledger \\- a state server for Terraform and OpenTofu\n"
                      ".SH SYNOPSIS\n.B tfledger\nCOMMAND [ARGUMENTS] [FLAGS]\n.SH DESCRIPTION\n");
    add_line(out, 'R',
             "tfledger serves the http backend, and keeps every version of every state on S3 or "
             "on files. Each command takes --help, and `tfledger --version` names the release.");
    manual_add_commands(out, &roff);
    buf_add_text(out, ".SH SETTINGS\n");
    add_line(out, 'R',
             "The flag --some-name beats the variable TFLEDGER_SOME_NAME, which beats some_name in "
             "the file that --config names. Secrets have no flag.");
    manual_add_settings(out, &roff);
    buf_add_text(out, ".SH EXIT STATUS\n");
    add_line(out, 'R', HELP_EXIT_CODES);
    add_files(out);
    buf_add_text(out, ".SH SEE ALSO\n");
    add_line(out, 'R', HELP_DOCS);
}
