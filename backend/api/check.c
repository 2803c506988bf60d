#include <inttypes.h>

#include "backend/api/handlers.h"
#include "backend/api/unmatched.h"
#include "backend/api/view.h"
#include "backend/ledger/lock/locking.h"
#include "backend/ledger/read.h"
#include "base/text.h"

struct expectation {
    const char *lineage; /* NULL for any. */
    int64_t serial;      /* -1 for any. */
    bool unlocked;
};

/* Unknown conditions are refused, so that a check cannot pass because one was mistyped. */
static enum status read_expectation(const struct exchange *exchange, struct expectation *expected,
                                    struct error *err)
{
    const char *unlocked = http_request_query(exchange->request, "unlocked");

    *expected = (struct expectation){http_request_query(exchange->request, "lineage"), -1,
                                     text_equals(unlocked, "true")};

    enum status status = exchange_query_number(exchange, "serial", 0, &expected->serial, err);
    int understood = (expected->lineage != NULL) + (expected->serial >= 0) + expected->unlocked;
    if (status == ST_OK && exchange->request->query.count != 2 * (size_t)understood) {
        return error_set(err, ST_INVALID,
                         "this route takes only lineage, serial and unlocked=true, each once");
    }
    return status;
}

static void add_failure(json_t *failures, const char *check, const char *message)
{
    json_array_append_new(failures,
                          json_pack("{ss so}", "check", check, "message", doc_string(message)));
}

static void judge_head(const struct entry *head, const struct expectation *expected,
                       json_t *failures)
{
    const char *lineage = doc_text(head->record, "lineage", "");
    int64_t serial = doc_number(head->record, "serial", -1);

    if (expected->lineage != NULL && !text_equals(lineage, expected->lineage)) {
        SCOPED_FREE char *message =
            mem_printf("the lineage is '%s', not '%s'", lineage, expected->lineage);

        add_failure(failures, "lineage", message);
    }
    if (expected->serial >= 0 && serial != expected->serial) {
        SCOPED_FREE char *message =
            mem_printf("the serial is %" PRId64 ", not %" PRId64, serial, expected->serial);

        add_failure(failures, "serial", message);
    }
}

enum status state_check(struct exchange *exchange, struct error *err)
{
    struct expectation expected;
    SCOPED(holder) holder = {0};
    SCOPED(entry) head = {0};
    SCOPED_BODY *body = NULL;
    json_auto_t *failures = json_array();
    enum status status = read_expectation(exchange, &expected, err);

    if (status == ST_OK) {
        status = ledger_holder_or_freeze(exchange->ledger, &exchange->name, &holder, err);
    }
    if (status != ST_OK) {
        return status;
    }
    status = ledger_read(exchange->ledger, &exchange->name, 0, &head, &body, err);
    if (status == ST_OK) {
        judge_head(&head, &expected, failures);
    } else if (status == ST_REFUSED || status == ST_DAMAGED) {
        if (error_cause(status, err) == CAUSE_NO_STATE) {
            unmatched_check_state(exchange, &exchange->name, err);
        }
        add_failure(failures, cause_name(error_cause(status, err)), err->message);
    } else {
        return status;
    }
    if (expected.unlocked && holder_exists(&holder)) {
        SCOPED(buf) held = {0};

        holder_explain(&holder, &held);
        add_failure(failures, "unlocked", buf_text(&held));
    }
    return exchange_reply(exchange, json_pack("{sb sO so}", "ok", json_array_size(failures) == 0,
                                              "failures", failures, "head",
                                              head.number > 0 ? view_version(&head) : json_null()));
}
