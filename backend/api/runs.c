/* Runs under /v1, for the page and the commands. */
#include "backend/api/runs.h"

#include <inttypes.h>
#include <string.h>

#include "backend/api/access.h"
#include "backend/api/browser.h"
#include "backend/api/query.h"
#include "backend/ledger/retention/purge.h"
#include "backend/runs/ids.h"
#include "backend/runs/machine.h"
#include "backend/workspaces/workspaces.h"
#include "base/text.h"

enum {
    /* Ended runs in the list of all workspaces. */
    RECENT_RUNS_MAX = 100,
    UTF8_TAIL_MAX = 3,
};

enum status runs_check_on(const struct exchange *exchange, struct error *err)
{
    if (exchange->options->runs != NULL) {
        return ST_OK;
    }
    return error_refuse(err, CAUSE_UNKNOWN_PATH,
                        "remote runs are off on this server. To turn them on, start it with "
                        "--runs, and start a `tfledger agent`; docs/runs.md says how");
}

enum status request_flag(const json_t *object, const char *key, bool *flag, struct error *err)
{
    const json_t *value = json_object_get(object, key);

    if (json_is_boolean(value)) {
        *flag = json_is_true(value);
    } else if (value != NULL && !json_is_null(value)) {
        return error_set(err, ST_INVALID, "%s must be true or false", key);
    }
    return ST_OK;
}

/* The engine's `may` is what the status allows, whoever asks. */
static json_t *view_for_caller(const struct exchange *exchange, const json_t *run)
{
    const json_t *may = json_object_get(run, "may");
    bool writes = access_allows(exchange, ACTION_WRITE, doc_text(run, "workspace", ""));
    bool approves = writes && run_takes_approval_from(run, &exchange->caller);
    json_t *view = mem_check(json_deep_copy(run));

    doc_set_text(view, "revision", run_revision(run).text);
    json_object_set_new(view, "may",
                        json_pack("{sb sb sb}", "confirm", approves && doc_flag(may, "confirm"),
                                  "discard", writes && doc_flag(may, "discard"), "cancel",
                                  writes && doc_flag(may, "cancel")));
    return view;
}

static enum status read_number(const struct exchange *exchange, int64_t *number, struct error *err)
{
    struct name name;

    if (!span_starts_with(span_of(exchange->id), "run-")) {
        return exchange_id_number(exchange, number, err) == ST_OK
                   ? ST_OK
                   : error_set(err, ST_INVALID, "a run is named by its number or its id");
    }
    enum status status = cloud_id_parse(exchange->id, "run", number, &name, err);
    if (status == ST_OK && !text_equals(name.text, exchange->name.text)) {
        return error_refuse(err, CAUSE_NO_RUN, "that id is of a run of %s, not of %s", name.text,
                            exchange->name.text);
    }
    return status;
}

static enum status get(struct exchange *exchange, struct error *err)
{
    json_auto_t *run = NULL;
    int64_t number = 0;
    enum status status = read_number(exchange, &number, err);

    if (status == ST_OK) {
        status = runs_get(engine_of(exchange), &exchange->name, number, &run, err);
    }
    return status == ST_OK ? exchange_reply(exchange, view_for_caller(exchange, run)) : status;
}

static enum status list(struct exchange *exchange, struct error *err)
{
    json_auto_t *runs = NULL;
    int64_t below = 0;
    int64_t next = 0;
    enum status status = exchange_query_number(exchange, "after", 1, &below, err);

    if (status == ST_OK) {
        status = runs_list(engine_of(exchange), &exchange->name, below, &runs, &next, err);
    }
    /* A mistyped name must not pass for a workspace without runs. */
    if (status == ST_OK && below == 0 && json_array_size(runs) == 0) {
        SCOPED(workspace) workspace = {0};

        status = workspaces_get(exchange->options->workspaces, &exchange->name, &workspace, err);
    }
    if (status != ST_OK) {
        return status;
    }
    SCOPED_FREE char *cursor = next == 0 ? NULL : mem_printf("%" PRId64, next);
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_array_set_new(runs, i, view_for_caller(exchange, json_array_get(runs, i)));
    }
    return exchange_reply_page(exchange, "runs", json_incref(runs), cursor);
}

static int newest_first(const void *left, const void *right)
{
    const json_t *a = *(const json_t *const *)left;
    const json_t *b = *(const json_t *const *)right;
    int order = strcmp(doc_text(b, "time", ""), doc_text(a, "time", ""));

    if (order == 0) {
        order = strcmp(doc_text(a, "workspace", ""), doc_text(b, "workspace", ""));
    }
    return order != 0 ? order : doc_number(a, "number", 0) < doc_number(b, "number", 0) ? 1 : -1;
}

static json_t *view_open_and_recent(const struct exchange *exchange, const json_t *all)
{
    size_t count = json_array_size(all);
    SCOPED_FREE const json_t **sorted = mem_resize(NULL, count + 1, sizeof(const json_t *));
    json_t *rows = json_array();

    for (size_t i = 0; i < count; i++) {
        sorted[i] = json_array_get(all, i);
    }
    qsort(sorted, count, sizeof(const json_t *), newest_first);
    for (size_t i = 0, ended = 0; i < count; i++) {
        if (json_object_get(sorted[i], "ended_at") == NULL || ended++ < RECENT_RUNS_MAX) {
            json_array_append_new(rows, view_for_caller(exchange, sorted[i]));
        }
    }
    return rows;
}

/* A saved plan can stay open while many later runs end. */
static enum status add_open_and_recent(struct runs *runs, const struct name *name, json_t *all,
                                       struct error *err)
{
    json_auto_t *newest = NULL;
    json_auto_t *open = NULL;
    int64_t below = 0;
    enum status status = runs_list(runs, name, 0, &newest, &below, err);

    json_array_extend(all, newest);
    if (status == ST_OK && below > 0) {
        status = runs_list_open(runs, name, &open, err);
    }
    for (size_t i = 0; i < json_array_size(open); i++) {
        if (doc_number(json_array_get(open, i), "number", 0) < below) {
            json_array_append(all, json_array_get(open, i));
        }
    }
    return status;
}

static enum status list_all(struct exchange *exchange, struct error *err)
{
    SCOPED(strings) names = {0};
    json_auto_t *all = json_array();
    json_auto_t *damaged = json_array();
    enum status status = runs_list_workspaces(engine_of(exchange), &names, err);

    for (size_t i = 0; status == ST_OK && i < names.count; i++) {
        struct name name = {0};

        status = name_parse(names.items[i], &name, err);
        if (status == ST_OK && access_allows(exchange, ACTION_AUDIT, name.text)) {
            status = add_open_and_recent(engine_of(exchange), &name, all, err);
        }
        if (status == ST_DAMAGED) {
            json_array_append_new(damaged, json_pack("{ss so}", "workspace", name.text, "message",
                                                     doc_string(err->message)));
            status = ST_OK;
        }
    }
    return status == ST_OK ? exchange_reply(exchange, json_pack("{so sn sO}", "runs",
                                                                view_open_and_recent(exchange, all),
                                                                "next", "damaged", damaged))
                           : status;
}

static enum status offer(struct exchange *exchange, struct error *err)
{
    json_t *configurations = NULL;
    enum status status =
        runs_offer_configurations(engine_of(exchange), &exchange->name, &configurations, err);

    exchange->found_nothing = !json_is_object(json_object_get(configurations, "last"));
    return status == ST_OK ? exchange_reply(exchange, configurations) : status;
}

static enum status start(struct exchange *exchange, struct error *err)
{
    static const char *const members[] = {"kind",       "destroy",       "message",
                                          "request_id", "configuration", NULL};
    const char *kind = "apply";
    json_auto_t *run = NULL;
    struct run_request request = {
        .name = &exchange->name,
        .asker = asker_of(exchange),
        .trigger = browser_is_page(exchange->request) ? "page" : "api",
        .reuses = true,
    };

    if (exchange_check_members(exchange, members, err) != ST_OK ||
        exchange_body_text(exchange, "kind", &kind, err) != ST_OK ||
        exchange_body_text(exchange, "message", &request.message, err) != ST_OK ||
        exchange_body_text(exchange, "request_id", &request.request_id, err) != ST_OK ||
        exchange_body_number(exchange, "configuration", 1, &request.configuration, err) != ST_OK ||
        request_flag(exchange->document, "destroy", &request.destroy, err) != ST_OK) {
        return ST_INVALID;
    }
    if (text_equals(kind, "plan") || text_equals(kind, "saved")) {
        request.kind = text_equals(kind, "plan") ? RUN_PLAN : RUN_SAVED;
    } else if (!text_equals(kind, "apply")) {
        return error_set(err, ST_INVALID, "kind must be apply, plan or saved");
    }
    enum status status = runs_start(engine_of(exchange), &request, &run, err);
    return status == ST_OK ? exchange_reply(exchange, view_for_caller(exchange, run)) : status;
}

static enum status read_reason(const struct exchange *exchange, const char **reason,
                               struct error *err)
{
    enum status status =
        exchange_check_members(exchange, (const char *const[]){"reason", NULL}, err);

    return status == ST_OK ? exchange_reason(exchange, reason, err) : status;
}

static enum status read_number_and_reason(const struct exchange *exchange, int64_t *number,
                                          const char **reason, struct error *err)
{
    enum status status = read_number(exchange, number, err);

    return status == ST_OK ? read_reason(exchange, reason, err) : status;
}

static enum status purge(struct exchange *exchange, struct error *err)
{
    json_auto_t *run = NULL;
    const char *reason = NULL;
    int64_t number = 0;
    enum status status = read_number_and_reason(exchange, &number, &reason, err);

    if (status == ST_OK) {
        status = runs_purge(engine_of(exchange), &exchange->name, number, &exchange->actor, reason,
                            &run, err);
    }
    if (status == ST_OK) {
        doc_set_text(run, "warning", ledger_removal_warning(exchange->ledger));
    }
    return status == ST_OK ? exchange_reply(exchange, view_for_caller(exchange, run)) : status;
}

static enum status purge_unused(struct exchange *exchange, struct error *err)
{
    json_auto_t *purged = NULL;
    const char *reason = NULL;
    enum status status = read_reason(exchange, &reason, err);

    if (status == ST_OK) {
        status = runs_purge_unused(engine_of(exchange), &exchange->name, &exchange->actor, reason,
                                   &purged, err);
    }
    if (status != ST_OK) {
        return status;
    }
    exchange->found_nothing = json_array_size(purged) == 0;
    json_t *reply = json_pack("{sO}", "configurations", purged);
    doc_set_text(reply, "warning", ledger_removal_warning(exchange->ledger));
    return exchange_reply(exchange, reply);
}

static enum status decide(struct exchange *exchange, enum run_decision decision, struct error *err)
{
    json_auto_t *run = NULL;
    const char *reason = NULL;
    int64_t number = 0;
    enum status status = read_number_and_reason(exchange, &number, &reason, err);

    if (status == ST_OK) {
        status = runs_decide(engine_of(exchange), &exchange->name, number, decision,
                             asker_of(exchange), reason, &run, err);
    }
    return status == ST_OK ? exchange_reply(exchange, view_for_caller(exchange, run)) : status;
}

static enum status confirm(struct exchange *exchange, struct error *err)
{
    return decide(exchange, RUN_CONFIRM, err);
}

static enum status discard(struct exchange *exchange, struct error *err)
{
    return decide(exchange, RUN_DISCARD, err);
}

static enum status cancel(struct exchange *exchange, struct error *err)
{
    return decide(exchange, RUN_CANCEL, err);
}

/* The length without a last character whose other bytes are yet to come. */
static size_t whole_characters(struct span text)
{
    for (size_t tail = 1; tail <= UTF8_TAIL_MAX && tail <= text.len; tail++) {
        unsigned char byte = (unsigned char)text.data[text.len - tail];
        size_t needs = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;

        if ((byte & 0xc0) != 0x80) {
            return needs > tail ? text.len - tail : text.len;
        }
    }
    return text.len;
}

static enum status read_log(struct exchange *exchange, struct error *err)
{
    const char *phase = query_text(exchange, "phase");
    struct log_query query = {.name = &exchange->name, .limit = LOG_PIECE_MAX_BYTES};
    SCOPED(buf) bytes = {0};
    SCOPED(buf) text = {0};
    bool done = false;
    enum status status = read_number(exchange, &query.number, err);

    query.phase = text_equals(phase, "apply") ? PHASE_APPLY : PHASE_PLAN;
    if (phase != NULL && !text_equals(phase, run_phase_name(query.phase))) {
        return error_set(err, ST_INVALID, "phase must be plan or apply");
    }
    if (status == ST_OK) {
        status = exchange_query_number(exchange, "offset", 0, &query.offset, err);
    }
    if (status == ST_OK) {
        status = runs_read_log(engine_of(exchange), &query, &bytes, &done, err);
    }
    if (status != ST_OK) {
        return status;
    }
    buf_truncate(&bytes, done ? bytes.len : whole_characters(buf_span(&bytes)));
    text_add_valid(&text, buf_span(&bytes));

    json_int_t next = query.offset + (int64_t)bytes.len;
    return exchange_reply(
        exchange, json_pack("{ss sI sb}", "text", buf_text(&text), "offset", next, "done", done));
}

#define STATE "/v1/states/{name}/-"
#define RUNS STATE "/runs"

/* clang-format off */
static const struct route rows[] = {
    {"GET",  "/v1/runs",              list_all, MAY_SIGNED_IN, BODY_NONE,     false},
    {"GET",  STATE "/configurations", offer,    MAY_AUDIT,     BODY_NONE,     false},
    {"GET",  RUNS,                    list,     MAY_AUDIT,     BODY_NONE,     false},
    {"POST", RUNS,                    start,    MAY_WRITE,     BODY_DOCUMENT, false},
    {"GET",  RUNS "/{id}",            get,      MAY_AUDIT,     BODY_NONE,     false},
    {"GET",  RUNS "/{id}/log",        read_log, MAY_READ,      BODY_NONE,     false},
    {"POST", RUNS "/{id}/confirm",    confirm,  MAY_WRITE,     BODY_DOCUMENT, false},
    {"POST", RUNS "/{id}/discard",    discard,  MAY_WRITE,     BODY_DOCUMENT, false},
    {"POST", RUNS "/{id}/cancel",     cancel,   MAY_WRITE,     BODY_DOCUMENT, false},
    {"POST", RUNS "/{id}/purge",      purge,    MAY_ADMIN,     BODY_DOCUMENT, false},

    {"POST", STATE "/configurations/purge", purge_unused, MAY_ADMIN, BODY_DOCUMENT, false},
};
/* clang-format on */

const struct route_table run_v1_routes = {
    .routes = rows,
    .route_count = COUNT_OF(rows),
    .check_open = runs_check_on,
};
