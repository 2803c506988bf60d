#include "cli/change.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/describe.h"
#include "cli/output.h"

enum status change_read_head(struct invocation *in, json_t **head, struct error *err)
{
    return client_get_head(in->client, &in->state, head, err);
}

void change_describe_head(struct invocation *in, const json_t *head)
{
    const json_t *holder = json_object_get(head, "holder");

    if (json_is_object(holder)) {
        describe_lock(&in->out, "Lock:", holder);
    }
    describe_version(&in->out, "From:", head);
}

/* Takes one line and no more, so that what follows is left for the next command of a script. */
static bool read_answer(struct buf *answer)
{
    enum {
        ANSWER_MAX = 64
    };
    bool any = false;
    char c = '\0';

    while (answer->len < ANSWER_MAX && read(STDIN_FILENO, &c, 1) == 1) {
        any = true;
        if (c == '\n') {
            break;
        }
        if (c != ' ' && c != '\r') {
            buf_add_char(answer, c);
        }
    }
    return any;
}

enum status change_confirm(struct invocation *in, struct error *err)
{
    SCOPED(buf) answer = {0};

    if (invocation_has(in, &flag_json)) {
        fputs(buf_text(&in->out), stderr);
        buf_release(&in->out);
    } else if (output_flush(&in->out, err) != ST_OK) {
        return error_set(err, ST_FAILED, "cannot write to standard output; nothing was changed");
    }
    if (invocation_has(in, &flag_yes)) {
        return ST_OK;
    }
    fputs("Go ahead? [y/N] ", stderr);
    bool answered = read_answer(&answer);
    if (!answered || isatty(STDIN_FILENO) != 1) {
        fputc('\n', stderr);
    }
    if (!answered) {
        return error_set(err, ST_INVALID,
                         "there was no answer, so nothing was changed; pass --yes to go ahead "
                         "without being asked");
    }
    if (strcasecmp(buf_text(&answer), "y") != 0 && strcasecmp(buf_text(&answer), "yes") != 0) {
        return error_set(err, ST_REFUSED, "the answer was not yes, so nothing was changed");
    }
    return ST_OK;
}

enum status change_post(struct invocation *in, const char *action, json_t *request, json_t **reply,
                        struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "%s", action);
    enum status status = change_confirm(in, err);

    doc_set_text(request, "reason", invocation_value(in, &flag_reason));
    return status == ST_OK ? client_call(in->client, "POST", path, request, reply, err) : status;
}

void change_report(struct invocation *in, const json_t *reply, const char *sentence)
{
    const char *warning = doc_text(reply, "warning", NULL);

    if (invocation_has(in, &flag_json)) {
        output_add_json(&in->out, reply);
        return;
    }
    output_add_line(&in->out, "%s", sentence);
    if (warning != NULL) {
        output_add_line(&in->out, "Warning: %s", warning);
    }
}

static void describe_restoration(struct invocation *in, const struct restoration *how,
                                 const json_t *head, const json_t *source)
{
    const char *lineage = doc_text(head, "lineage", "");

    output_add_line(&in->out, "This changes the state %s:", in->state.text);
    change_describe_head(in, head);
    how->describe(&in->out, "To:", source);
    if (lineage[0] != '\0' && strcmp(lineage, doc_text(source, "lineage", lineage)) != 0) {
        output_add_line(&in->out, "The lineage differs, so this may be another stack's state.");
    }
    output_add_line(&in->out, "That content becomes version %" PRId64 ", %s.",
                    doc_number(head, "version", 0) + 1,
                    doc_flag(source, "encrypted") ? "unchanged, since it is encrypted"
                                                  : "with a serial above every earlier one");
    output_add_line(&in->out, "The history is kept, and no infrastructure is touched.");
}

enum status change_restore(struct invocation *in, const struct restoration *how, struct error *err)
{
    json_auto_t *head = NULL;
    json_auto_t *source = NULL;
    json_auto_t *request = json_object();
    json_auto_t *reply = NULL;
    int64_t number = 0;

    if (argument_number(invocation_operand(in, 1), how->operand, &number, err) != ST_OK) {
        return ST_INVALID;
    }
    SCOPED_FREE char *path = client_path(&in->state, "%s/%" PRId64, how->sources, number);
    enum status status = client_get(in->client, path, &source, err);
    if (status == ST_OK) {
        status = change_read_head(in, &head, err);
    }
    if (status != ST_OK) {
        return status;
    }
    describe_restoration(in, how, head, source);
    doc_set_number(request, how->member, number);
    doc_set_number(request, "expect", doc_number(head, "version", 0));
    status = change_post(in, how->action, request, &reply, err);
    if (status != ST_OK) {
        return status;
    }
    SCOPED_FREE char *sentence =
        mem_printf("%s is now at version %" PRId64 ", serial %" PRId64 ".", in->state.text,
                   doc_number(reply, "version", 0), doc_number(reply, "serial", 0));
    change_report(in, reply, sentence);
    return ST_OK;
}
