#include <inttypes.h>

#include "backend/ledger/integrity.h"
#include "base/codec.h"
#include "base/text.h"
#include "base/text_file.h"
#include "cli/checkpoint.h"
#include "cli/client/client.h"
#include "cli/command.h"
#include "cli/output/output.h"

static const struct flag flag_against = {"against", "FILE",
                                         .help = "Also compare with this checkpoint"};

/* Findings are printed as they come, so that any number of them fits in memory. */
struct verification {
    struct invocation *in;
    bool json;
    const char *against;
    struct checkpoint checkpoint; /* A journal is taken off once it is checked. */
    int64_t head;                 /* Of the journal at hand. */
    int64_t journals;
    int64_t entries;
    int64_t problems;
    int64_t notes;
};

static void verification_release(struct verification *check)
{
    checkpoint_release(&check->checkpoint);
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void add_finding(struct verification *check, const json_t *finding)
{
    struct buf *out = &check->in->out;
    bool note = text_equals(doc_text(finding, "level", ""), "note");

    if (check->json) {
        buf_add_text(out, check->problems + check->notes > 0 ? ",\n" : "\n");
        output_add_json(out, finding);
        buf_truncate(out, out->len - 1);
    } else {
        output_add_line(out, "%s: %s", note ? "Note" : "Problem", doc_text(finding, "message", ""));
        output_add_line(out, "    Object: %s", doc_text(finding, "key", ""));
        output_add_line(out, "    %s", doc_text(finding, "remedy", ""));
    }
    check->notes += note;
    check->problems += !note;
}

static enum status take_findings(void *self, const json_t *page, struct error *err)
{
    struct verification *check = self;
    const json_t *findings = json_object_get(page, "findings");

    check->entries += doc_number(page, "entries", 0);
    check->head = doc_number(page, "head", 0);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        add_finding(check, json_array_get(findings, i));
    }
    output_clear_progress();
    enum status status = output_flush(&check->in->out, err);
    output_progress("Objects read: %" PRId64, check->entries);
    return status;
}

static enum status check_journal(struct verification *check, const char *journal, struct error *err)
{
    const json_t *known = json_object_get(check->checkpoint.heads, journal);
    SCOPED_FREE char *path = mem_strdup("/v1/verify");

    client_path_add_query(&path, "journal", journal);
    client_path_add_number(&path, "number", doc_number(known, "number", NUMBER_NONE));
    client_path_add_query(&path, "record", doc_text(known, "record", NULL));
    enum status status =
        client_each_page(check->in->client, path, "findings", take_findings, check, err);
    check->journals += status == ST_OK && check->head > 0;
    json_object_del(check->checkpoint.heads, journal);
    return status;
}

static enum status take_journals(void *self, const json_t *page, struct error *err)
{
    struct verification *check = self;
    const json_t *rows = json_object_get(page, "journals");
    const char *store = doc_text(page, "store", "");

    if (check->against != NULL && !text_equals(store, check->checkpoint.store)) {
        return error_set(err, ST_FAILED,
                         "%s is a checkpoint of another store: its id is %s, and this one's is %s. "
                         "Check the file, and --url or --store. If they are right, the store or "
                         "its marker was replaced",
                         check->against, check->checkpoint.store, store);
    }
    enum status status = take_findings(check, page, err);
    for (size_t i = 0; status == ST_OK && i < json_array_size(rows); i++) {
        status = check_journal(check, doc_text(json_array_get(rows, i), "journal", ""), err);
    }
    return status;
}

static enum status check_all(struct verification *check, struct error *err)
{
    struct invocation *in = check->in;
    const char *state = invocation_operand(in, 0) != NULL ? in->state.text : NULL;
    SCOPED_FREE char *path = mem_strdup("/v1/journals");

    client_path_add_query(&path, "state", state);
    enum status status = client_each_page(in->client, path, "journals", take_journals, check, err);
    bool is_unknown = status == ST_REFUSED && err->cause == CAUSE_NO_STATE;
    json_auto_t *unlisted = json_copy(check->checkpoint.heads);
    const char *journal = NULL;
    const json_t *head = NULL;

    /* What the checkpoint has and no listing showed. A state that is gone may have been removed. */
    json_object_foreach (unlisted, journal, head) {
        struct name of = {0};

        if ((status == ST_OK || is_unknown) &&
            (state == NULL || (journal_name_parse(journal, &of) && text_equals(of.text, state)))) {
            status = check_journal(check, journal, err);
            is_unknown = false;
        }
    }
    return status;
}

static enum status load_checkpoint(struct verification *check, struct error *err)
{
    SCOPED(buf) text = {0};

    if (text_file_read(check->against, CHECKPOINT_MAX_BYTES, &text, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "--against");
    }
    if (checkpoint_parse(buf_span(&text), &check->checkpoint, err) != ST_OK) {
        error_append(err, ". Give the file as `tfledger checkpoint` printed it");
        return error_wrap(err, ST_INVALID, "checkpoint %s", check->against);
    }
    return ST_OK;
}

static void add_summary(const struct verification *check, bool complete)
{
    if (check->json) {
        buf_printf(&check->in->out,
                   "\n], \"journals\": %" PRId64 ", \"entries\": %" PRId64
                   ", \"problems\": %" PRId64 ", \"notes\": %" PRId64 ", \"complete\": %s}\n",
                   check->journals, check->entries, check->problems, check->notes,
                   complete ? "true" : "false");
    } else if (complete) {
        output_add_line(&check->in->out,
                        "Checked %" PRId64 " object%s%s: %" PRId64 " problem%s, %" PRId64
                        " note%s.",
                        check->entries, plural(check->entries),
                        check->against ? ", against the checkpoint" : "", check->problems,
                        plural(check->problems), check->notes, plural(check->notes));
    }
}

static enum status run_verify(struct invocation *in, struct error *err)
{
    SCOPED(verification) check = {
        .in = in,
        .json = invocation_has(in, &flag_json),
        .against = invocation_value(in, &flag_against),
    };
    enum status status = check.against != NULL ? load_checkpoint(&check, err) : ST_OK;

    if (status != ST_OK) {
        return status;
    }
    buf_add_text(&in->out, check.json ? "{\"findings\": [" : "");
    status = check_all(&check, err);
    output_clear_progress();
    add_summary(&check, status == ST_OK);
    if (status == ST_UNAVAILABLE) {
        return error_wrap(err, status, "the check could not be finished");
    }
    return status == ST_OK && check.problems > 0 ? error_set(err, ST_DAMAGED, "%s", "") : status;
}

const struct command command_verify = {
    .name = "verify",
    .operands = "[NAME]",
    .summary = "Check that nothing stored was edited or removed",
    .details = "It reads every object of the store, or of one state, and checks its content and "
               "that it follows from the one before. It exits with 1 for damage, and with 3 if the "
               "store could not be reached. Only a checkpoint can show that the newest objects "
               "were removed. See docs/reference/integrity.md.",
    .example = "tfledger verify --against checkpoint.txt",
    .flags = {&flag_against, &flag_json},
    .groups = FOR_CLIENT | FOR_STORE,
    .run = run_verify,
};
