#include "backend/ledger/access_log/batch.h"

#include "base/text.h"

struct batch_attempt {
    struct journals *journals;
    struct access_batch *batch;
    const struct batch_author *author;
    struct body *body;
    bool is_busy;
    bool wrote;
};

/* An append that failed may have landed all the same, and its rows must not count twice. */
static enum status find_earlier_attempt(struct batch_attempt *attempt, const struct entry *head,
                                        struct error *err)
{
    const struct access_batch *batch = attempt->batch;
    SCOPED(entry) found = {0};
    enum status status =
        batch->attempted == 0 || batch->attempted > head->number
            ? ST_OK
            : journal_read(attempt->journals, ACCESS_JOURNAL, batch->attempted, &found, err);

    attempt->wrote = text_equals(access_record_decode(found.record).batch_id, batch->id);
    return status;
}

static bool is_dead(const struct batch_author *author, struct busy_node other, int64_t now_ms)
{
    return (author->is_new && text_equals(other.node, author->node)) ||
           (author->judges_silence && now_ms > other.due_ms);
}

/* Gives the other nodes that are still busy, and adds a gap to `rows` for each that is dead. */
static json_t *keep_living_nodes(const struct batch_author *author, const json_t *busy,
                                 int64_t now_ms, json_t *rows)
{
    json_t *living = json_object();
    const char *id = NULL;
    json_t *node = NULL;

    json_object_foreach ((json_t *)busy, id, node) {
        if (text_equals(id, author->process_id)) {
            continue;
        }
        if (is_dead(author, busy_node_decode(node), now_ms)) {
            json_array_append_new(rows, access_gap_of_node(busy_node_decode(node), now_ms));
        } else {
            json_object_set(living, id, node);
        }
    }
    return living;
}

static struct body *body_of_rows(json_t *rows)
{
    json_auto_t *document = json_pack("{sO}", "rows", rows);
    SCOPED(buf) text = {0};

    doc_dump(document, &text);
    return body_of_bytes(buf_span(&text));
}

static enum status draft_batch(void *self, const struct entry *head, struct journal_draft *draft,
                               struct error *err)
{
    struct batch_attempt *attempt = self;
    const struct batch_author *author = attempt->author;
    struct access_record before = access_record_decode(head->record);
    enum status status = find_earlier_attempt(attempt, head, err);

    attempt->is_busy = json_object_get(before.busy, author->process_id) != NULL;
    if (status != ST_OK || attempt->wrote) {
        return status;
    }
    int64_t now_ms = journals_read_clock(attempt->journals).wall_ms;
    json_auto_t *rows = json_copy(attempt->batch->rows);
    json_auto_t *busy = keep_living_nodes(author, before.busy, now_ms, rows);
    if (json_array_size(rows) == 0 && attempt->is_busy == author->stays_busy) {
        return ST_OK;
    }
    if (author->stays_busy) {
        struct busy_node own = {
            .node = author->node, .written_ms = now_ms, .due_ms = now_ms + ACCESS_SILENCE_MS};

        json_object_set_new(busy, author->process_id, busy_node_encode(&own));
    }
    struct access_record record = access_record_after(head, KIND_ACCESS_BATCH);
    record.batch_id = attempt->batch->id;
    record.busy = json_object_size(busy) > 0 ? busy : NULL;
    record.after_unfinished = (before.kind == KIND_ACCESS_PRUNE || before.after_unfinished) &&
                              before.pruned_to != author->pruned_to_done;
    body_free(attempt->body);
    attempt->body = json_array_size(rows) > 0 ? body_of_rows(rows) : NULL;
    *draft = (struct journal_draft){.fields = access_record_encode(&record), .body = attempt->body};
    attempt->batch->attempted = head->number + 1;
    attempt->is_busy = author->stays_busy;
    attempt->wrote = true;
    return ST_OK;
}

enum status access_batch_append(struct journals *journals, struct access_batch *batch,
                                const struct batch_author *author, bool *is_busy, bool *wrote,
                                struct error *err)
{
    struct batch_attempt attempt = {.journals = journals, .batch = batch, .author = author};
    enum status status = journal_update(journals, ACCESS_JOURNAL, draft_batch, &attempt, NULL, err);

    body_free(attempt.body);
    if (status == ST_OK) {
        *is_busy = attempt.is_busy;
        *wrote = attempt.wrote;
    }
    return status;
}
