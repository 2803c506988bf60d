#include "cli/client/change.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/client/client.h"
#include "cli/output/describe.h"
#include "cli/output/differences.h"
#include "cli/output/output.h"

enum status change_read_head(struct invocation *in, json_t **head, struct error *err)
{
    enum status status = client_get_head(in->client, &in->state, head, err);

    return status == ST_OK && *head == NULL ? client_check_state(in->client, &in->state, err)
                                            : status;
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

enum status change_post_as_shown(struct invocation *in, const char *action, const json_t *shown,
                                 json_t *request, json_t **reply, struct error *err)
{
    SCOPED_FREE char *route = mem_strdup(action);

    /* With --yes nobody has looked, and a script's cancel must not fail because a run went on. */
    if (!invocation_has(in, &flag_yes)) {
        client_path_add_query(&route, "revision", doc_text(shown, "revision", NULL));
    }
    return change_post(in, route, request, reply, err);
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

enum status change_conclude(struct invocation *in, const char *action, json_t *request,
                            const json_t *plan, struct error *err)
{
    json_auto_t *reply = NULL;

    output_add_line(&in->out,
                    "This restores the record, not the infrastructure. The history is kept.");
    if (invocation_has(in, &flag_dry_run)) {
        if (invocation_has(in, &flag_json)) {
            buf_release(&in->out);
        }
        change_report(in, plan, "This is a dry run, so nothing was changed.");
        return ST_OK;
    }
    enum status status = change_post(in, action, request, &reply, err);
    if (status != ST_OK) {
        return status;
    }
    SCOPED_FREE char *sentence =
        mem_printf("%s is now at version %" PRId64 ", serial %" PRId64 ".", in->state.text,
                   doc_number(reply, "version", 0), doc_number(reply, "serial", 0));
    change_report(in, reply, sentence);
    return ST_OK;
}

static int64_t number_of(const struct restoration *how, const json_t *source)
{
    return doc_number(source, how->is_refusal ? "id" : "version", 0);
}

static enum status get_diff(struct invocation *in, const struct restoration *how, int64_t from,
                            const json_t *source, json_t **diff, struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "diff?from=%" PRId64 "&to=%s%" PRId64, from,
                                         how->is_refusal ? "refusal:" : "", number_of(how, source));

    return client_get(in->client, path, diff, err);
}

/* A head that cannot be looked into is a reason to go back, and never stands in the way. */
static enum status preview(struct invocation *in, const struct restoration *how, json_t *head,
                           json_t *source, json_t **plan, struct error *err)
{
    enum status status = get_diff(in, how, doc_number(head, "version", 0), source, plan, err);

    if (status == ST_OK) {
        differences_add(&in->out, *plan);
        if (how->is_refusal) {
            differences_warn_of_removed(&in->out, *plan, "the kept write");
        }
    }
    if (status != ST_REFUSED) {
        return status;
    }
    json_auto_t *content = NULL;
    output_add_line(&in->out, "The differences cannot be shown: %s.", err->message);
    *plan =
        json_pack("{sO? sO so}", "from", head, "to", source, "message", doc_string(err->message));
    status = get_diff(in, how, 0, source, &content, err);
    return status == ST_REFUSED && err->cause == CAUSE_OPAQUE ? ST_OK : status;
}

/* `expect` is the head that `source` was chosen for, or NULL if it was chosen by its number. */
static enum status make_current(struct invocation *in, const struct restoration *how,
                                json_t *source, const json_t *expect, struct error *err)
{
    json_auto_t *head = NULL;
    json_auto_t *plan = NULL;
    json_auto_t *request = json_object();
    enum status status = change_read_head(in, &head, err);
    const char *lineage = doc_text(head, "lineage", "");
    int64_t newest = doc_number(head, "version", 0);

    if (status != ST_OK) {
        return status;
    }
    if (text_equals(doc_text(source, "kind", NULL), "delete")) {
        return error_refuse(err, CAUSE_NO_VERSION,
                            "that version deleted the state, and has no content. Choose another "
                            "from: tfledger history %s",
                            name_as_word(&in->state).text);
    }
    output_add_line(&in->out, "This changes the state %s:", in->state.text);
    change_describe_head(in, head);
    how->describe(&in->out, "To:", source);
    status = preview(in, how, head, source, &plan, err);
    if (status != ST_OK) {
        buf_release(&in->out);
        return status;
    }
    if (lineage[0] != '\0' && strcmp(lineage, doc_text(source, "lineage", lineage)) != 0) {
        output_add_line(&in->out, "The lineage differs, so this may be another stack's state.");
    }
    output_add_line(&in->out, "That content becomes version %" PRId64 ", %s.", newest + 1,
                    doc_flag(source, "encrypted") ? "unchanged, since it is encrypted"
                                                  : "with a serial above every earlier one");
    if (how->member != NULL) {
        doc_set_number(request, how->member, number_of(how, source));
    }
    doc_set_number(request, "expect", expect != NULL ? json_integer_value(expect) : newest);
    return change_conclude(in, how->action, request, plan, err);
}

enum status change_restore(struct invocation *in, const struct restoration *how, struct error *err)
{
    json_auto_t *source = NULL;
    int64_t number = 0;

    if (argument_number(invocation_operand(in, 1), how->operand, &number, err) != ST_OK) {
        return ST_INVALID;
    }
    SCOPED_FREE char *path = client_path(&in->state, "%s/%" PRId64, how->sources, number);
    enum status status = client_get(in->client, path, &source, err);
    return status == ST_OK ? make_current(in, how, source, NULL, err) : status;
}

enum status change_go_back(struct invocation *in, const struct restoration *how,
                           const json_t *found, struct error *err)
{
    const char *warning = doc_text(found, "warning", NULL);

    if (warning != NULL) {
        output_add_line(&in->out, "Warning: %s.", warning);
    }
    return make_current(in, how, json_object_get(found, "to"), json_object_get(found, "head"), err);
}
