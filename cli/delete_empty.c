#include "cli/delete_empty.h"

#include <string.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "base/units.h"
#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/output/output.h"
#include "migrate/version_row.h"

struct candidate {
    struct name name;
    int64_t version; /* As it was listed. The server deletes no other, so its age still holds. */
    char *skipped;   /* Why it stays; or NULL. */
};

struct cleanup {
    struct invocation *in;
    struct candidate *states;
    size_t count;
    bool is_preview;
    _Atomic enum status fault; /* Of a state that could not be checked or deleted. */
};

static void cleanup_release(struct cleanup *cleanup)
{
    for (size_t i = 0; i < cleanup->count; i++) {
        free(cleanup->states[i].skipped);
    }
    free(cleanup->states);
}

static void add_candidate(struct cleanup *cleanup, const struct name *name,
                          const struct version_row *row, int64_t age_min_ms)
{
    struct candidate state = {.name = *name, .version = row->version};
    int64_t changed_ms = 0;

    /* A damaged state has no time, and the server says why it is not empty. */
    if (age_min_ms > 0 && units_parse_time(field_get_text(row->json, "time"), &changed_ms) &&
        clock_wall_ms(&system_clock) - changed_ms < age_min_ms) {
        state.skipped = mem_printf("%s has changed within the last %s", name->text,
                                   units_duration(age_min_ms).text);
    }
    cleanup->states = mem_grow(cleanup->states, cleanup->count, sizeof(*cleanup->states));
    cleanup->states[cleanup->count++] = state;
}

/* Deleted states count as matches, so that a scheduled cleanup does not fail when it has no work.
 */
static enum status list_candidates(struct cleanup *cleanup, const struct name *pattern,
                                   int64_t age_min_ms, struct error *err)
{
    SCOPED_FREE char *prefix = span_dup((struct span){pattern->text, strcspn(pattern->text, "*")});
    SCOPED_FREE char *path = mem_strdup("/v1/states?all=true");
    json_auto_t *rows = NULL;
    bool matches = false;

    client_path_add_query(&path, "prefix", prefix);
    enum status status = client_rows(cleanup->in->client, path, "states", &rows, err);
    for (size_t i = 0; status == ST_OK && i < json_array_size(rows); i++) {
        struct version_row row = version_row_decode(json_array_get(rows, i));
        struct name name;

        status = name_parse(field_get_text(row.json, "name"), &name, err);
        if (status == ST_OK && name_pattern_covers(pattern->text, name.text)) {
            matches = true;
            if (row.version > 0 && row.record.kind != KIND_DELETE) {
                add_candidate(cleanup, &name, &row, age_min_ms);
            }
        }
    }
    return status != ST_OK || matches
               ? status
               : error_refuse(err, CAUSE_NO_STATE,
                              "no state that you may see matches %s. A pattern ends in an "
                              "asterisk, in quotes, as in 'preview/*'",
                              pattern->text);
}

static enum status delete_candidate(void *self, size_t index, struct error *err)
{
    struct cleanup *cleanup = self;
    struct candidate *state = &cleanup->states[index];

    if (state->skipped != NULL) {
        return ST_OK;
    }
    SCOPED_FREE char *path = client_path(&state->name, "delete");
    json_auto_t *request =
        json_pack("{sb sI}", "dry_run", cleanup->is_preview, "expect", (json_int_t)state->version);
    json_auto_t *reply = NULL;

    doc_set_text(request, "reason", invocation_value(cleanup->in, &flag_reason));
    enum status status = client_call(cleanup->in->client, "POST", path, request, &reply, err);
    if (status != ST_OK) {
        state->skipped = mem_strdup(err->message);
    }
    if (status != ST_OK && (status != ST_REFUSED || err->cause == CAUSE_FORBIDDEN ||
                            err->cause == CAUSE_UNAUTHENTICATED)) {
        cleanup->fault = status;
    }
    return ST_OK;
}

/* Gives {"dry_run", "deleted", "skipped"}. */
static json_t *run_pass(struct cleanup *cleanup, bool is_preview)
{
    json_t *deleted = json_array();
    json_t *skipped = json_array();

    cleanup->is_preview = is_preview;
    parallel_for(cleanup->count, delete_candidate, cleanup, &(struct error){0});
    for (const struct candidate *state = cleanup->states; state < cleanup->states + cleanup->count;
         state++) {
        json_t *row = json_object();

        doc_set_text(row, "name", state->name.text);
        doc_set_text(row, "message", state->skipped);
        json_array_append_new(state->skipped != NULL ? skipped : deleted, row);
    }
    return json_pack("{sb so so}", "dry_run", is_preview, "deleted", deleted, "skipped", skipped);
}

static void add_report(struct buf *out, const json_t *report, const char *heading)
{
    const json_t *deleted = json_object_get(report, "deleted");
    const json_t *skipped = json_object_get(report, "skipped");

    output_add_line(out, "%s", json_array_size(deleted) > 0 ? heading : "No state is deleted.");
    for (size_t i = 0; i < json_array_size(deleted); i++) {
        output_add_line(out, "  %s", field_get_text(json_array_get(deleted, i), "name"));
    }
    for (size_t i = 0; i < json_array_size(skipped); i++) {
        const json_t *row = json_array_get(skipped, i);

        output_add_line(out, "Skipped %s: %s", field_get_text(row, "name"),
                        field_get_text(row, "message"));
    }
}

/* Replaces `*report`, which is the preview's, if it goes ahead. */
static enum status confirm_and_delete(struct cleanup *cleanup, json_t **report, struct error *err)
{
    struct invocation *in = cleanup->in;

    if (!invocation_has(in, &flag_yes)) {
        add_report(&in->out, *report, "This deletes these empty states, and keeps their history:");
    }
    enum status status = change_confirm(in, err);
    if (status == ST_OK) {
        json_decref(*report);
        *report = run_pass(cleanup, false);
    }
    return status;
}

enum status delete_empty_states(struct invocation *in, const char *older_than, struct error *err)
{
    SCOPED(cleanup) cleanup = {.in = in};
    bool is_dry = invocation_has(in, &flag_dry_run);
    struct name pattern;
    int64_t age_min_ms = 0;

    if (older_than != NULL && !units_parse_duration(older_than, &age_min_ms)) {
        return error_set(err, ST_INVALID, "--older-than must be a duration such as 7d or 12h");
    }
    enum status status = name_pattern_or_prefix_parse(invocation_operand(in, 0), &pattern, err);
    if (status == ST_OK) {
        status = list_candidates(&cleanup, &pattern, age_min_ms, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_auto_t *report = run_pass(&cleanup, true);
    if (!is_dry && json_array_size(json_object_get(report, "deleted")) > 0) {
        status = confirm_and_delete(&cleanup, &report, err);
    }
    if (status != ST_OK) {
        return status;
    }
    doc_set_flag(report, "dry_run", is_dry);
    add_report(&in->out, report, is_dry ? "This dry run would delete:" : "Deleted:");
    output_set_json(in, report);
    return cleanup.fault == ST_OK
               ? ST_OK
               : error_set(err, cleanup.fault,
                           "some states were skipped because of an error; mend it, and run the "
                           "command again");
}
