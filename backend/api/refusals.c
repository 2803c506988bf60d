/* A state's refusals, with how each stands, and dismissing one. */
#include <inttypes.h>

#include "backend/api/handlers.h"
#include "backend/api/view.h"
#include "backend/ledger/read.h"
#include "backend/ledger/recover/commit.h"
#include "backend/ledger/write/advice.h"
#include "backend/ledger/write/decide.h"
#include "backend/ledger/write/waiting.h"
#include "base/text.h"

static json_t *view_standing(const struct refusal_review *review, const struct entry *event)
{
    json_t *view = view_refusal(event);
    const struct standing *standing = standings_find(&review->standings, doc_number(view, "id", 0));

    if (standing != NULL) {
        doc_set_flag(view, "waiting", standing->decision == NULL);
        field_put_json(view, "decision", standing->decision);
        field_put_json(view, "repeats", standing->repeats);
    }
    return view;
}

enum status refusals_list(struct exchange *exchange, struct error *err)
{
    SCOPED(refusal_review) review = {.ledger = exchange->ledger, .name = &exchange->name};
    SCOPED(entry_page) page = {0};
    bool advises = text_equals(http_request_query(exchange->request, "advice"), "true");
    int64_t below = 0;
    enum status status = exchange_query_number(exchange, "after", 1, &below, err);

    if (status == ST_OK) {
        status = ledger_page(exchange->ledger, &exchange->name, LEDGER_REFUSALS, below, &page, err);
    }
    if (status == ST_OK && page.count > 0) {
        struct range ids = {page.rows[page.count - 1].number, page.rows[0].number};

        status = refusal_review_load(&review, ids, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_t *rows = json_array();
    for (const struct entry *row = page.rows; row < page.rows + page.count; row++) {
        json_t *view = view_standing(&review, row);

        if (advises) {
            json_object_set_new(view, "advice",
                                refusal_advice(&review, row, entry_purge_note(row) != NULL));
        }
        json_array_append_new(rows, view);
    }
    return exchange_reply_numbered(exchange, "refusals", rows, page.next);
}

static enum status load_refusal(struct refusal_review *review, int64_t id, struct entry *refusal,
                                struct error *err)
{
    enum status status = ledger_refusal(review->ledger, review->name, id, refusal, NULL, err);

    return status == ST_OK ? refusal_review_load(review, (struct range){id, id}, err) : status;
}

enum status refusal_get(struct exchange *exchange, struct error *err)
{
    SCOPED(refusal_review) review = {.ledger = exchange->ledger, .name = &exchange->name};
    SCOPED(entry) refusal = {0};
    int64_t id = 0;
    enum status status = exchange_id_number(exchange, &id, err);

    if (status == ST_OK) {
        status = load_refusal(&review, id, &refusal, err);
    }
    return status == ST_OK ? exchange_reply(exchange, view_standing(&review, &refusal)) : status;
}

enum status refusal_explain(struct exchange *exchange, struct error *err)
{
    SCOPED(refusal_review) review = {.ledger = exchange->ledger, .name = &exchange->name};
    SCOPED(entry) event = {0};
    SCOPED(entry) refusal = {0};
    int64_t waiting = 0;
    enum status status = ledger_last_refusal(exchange->ledger, &exchange->name, &event, err);

    if (status == ST_OK) {
        status = load_refusal(&review, refusal_id(&event), &refusal, err);
    }
    if (status == ST_OK) {
        status =
            ledger_count_waiting(exchange->ledger, &exchange->name, &review.head, &waiting, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_t *view = view_standing(&review, &event);
    doc_set_number(view, "others_waiting", waiting - (waiting > 0 && doc_flag(view, "waiting")));
    json_object_set_new(view, "advice",
                        refusal_advice(&review, &event, entry_purge_note(&refusal) != NULL));
    return exchange_reply(exchange, view);
}

enum status refusal_dismiss(struct exchange *exchange, struct error *err)
{
    struct dismissal dismissal = {
        .name = &exchange->name, .actor = exchange->actor, .expect = CHANGE_ANY_HEAD};
    json_auto_t *decides = NULL;
    const struct parameter body[] = {
        {"refusal", .number = &dismissal.id, .required = true},
        {"dry_run", .dry_run = &dismissal.dry_run},
        {"expect", .expect = &dismissal.expect},
        {"reason", .reason = &dismissal.reason},
    };
    enum status status = exchange_read_body(exchange, body, COUNT_OF(body), err);

    if (status == ST_OK) {
        status = ledger_dismiss(exchange->ledger, &dismissal, &decides, err);
    }
    return status == ST_OK
               ? exchange_reply(exchange, json_pack("{sI sO}", "refusal", (json_int_t)dismissal.id,
                                                    "decides", decides))
               : status;
}
