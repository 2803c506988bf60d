#include "backend/api/handlers.h"
#include "backend/api/reads.h"
#include "backend/api/routes.h"
#include "backend/insight/index.h"
#include "backend/ledger/retention/pin.h"
#include "backend/ledger/retention/prune.h"
#include "backend/ledger/retention/purge.h"
#include "backend/runs/leaks/finding.h"
#include "backend/runs/leaks/leaks.h"
#include "backend/runs/runs.h"
#include "base/units.h"

enum status retention_purge(struct exchange *exchange, struct error *err)
{
    json_auto_t *runs = json_array();
    json_auto_t *former_runs = json_array();
    struct purge_request request = {
        .name = &exchange->name, .actor = exchange->actor, .purge_related = runs_purge_quoting};
    struct quoting_purge quoting = {exchange->ledger, &request, runs, former_runs};
    SCOPED(purge_outcome) outcome = {0};
    const struct parameter body[] = {
        {"version", .number = &request.version},
        {"refusal", .number = &request.refusal},
        {"dry_run", .dry_run = &request.dry_run},
        {"reason", .reason = &request.reason},
    };

    if (exchange_read_body(exchange, body, COUNT_OF(body), err) != ST_OK) {
        return ST_INVALID;
    }
    if ((request.version == 0) == (request.refusal == 0)) {
        return error_set(err, ST_INVALID,
                         "name one thing to purge. Send {\"version\": N} or {\"refusal\": ID}");
    }
    request.self = &quoting;
    enum status status = ledger_purge(exchange->ledger, &request, &outcome, err);
    if (status != ST_OK) {
        return status;
    }
    if (!request.dry_run) {
        index_drop_removed(exchange->options->index, &exchange->name, outcome.event);
        index_scrub(exchange->options->index);
    }
    json_t *reply = json_pack("{sb sO}", "dry_run", request.dry_run, "copies", outcome.copies);
    doc_set_number(reply, request.version != 0 ? "version" : "refusal",
                   request.version + request.refusal);
    doc_set_number(reply, "head", outcome.head);
    json_object_set(reply, "runs", runs);
    if (json_array_size(former_runs) > 0) {
        json_object_set(reply, "former_runs", former_runs);
        exchange_warn(
            exchange,
            "the purge also covers %zu of the runs that this state had under a former name",
            json_array_size(former_runs));
    }
    field_put_number_or_zero(reply, "event", outcome.event);
    doc_set_text(reply, "warning", ledger_removal_warning(exchange->ledger));
    return exchange_reply(exchange, reply);
}

/* The route's variant says whether the version is to be pinned. */
enum status retention_pin(struct exchange *exchange, struct error *err)
{
    bool pinned = exchange->route->variant;
    struct pin_request request = {&exchange->name, exchange->actor, .pinned = pinned};
    int64_t event = 0;
    const struct parameter body[] = {{"version", .number = &request.version, .required = true},
                                     {"reason", .reason = &request.reason}};

    if (exchange_read_body(exchange, body, COUNT_OF(body), err) != ST_OK) {
        return ST_INVALID;
    }
    enum status status = ledger_pin(exchange->ledger, &request, &event, err);
    if (status != ST_OK) {
        return status;
    }
    return exchange_reply(exchange, json_pack("{sI sb sb}", "version", (json_int_t)request.version,
                                              "pinned", pinned, "changed", event != 0));
}

static enum status read_prune(struct exchange *exchange, struct prune_request *request,
                              struct error *err)
{
    struct prune_limits *limits = &request->limits;
    const char *age = NULL;
    const struct parameter body[] = {
        {"keep_versions", .number = &limits->keep_versions},
        {"keep_age", .text = &age},
        {"up_to", .number = &request->up_to},
        {"as_of", .number = &request->as_of},
        {"dry_run", .dry_run = &request->dry_run},
        {"reason", .reason = &request->reason},
    };

    if (exchange_read_body(exchange, body, COUNT_OF(body), err) != ST_OK) {
        return ST_INVALID;
    }
    if (age != NULL &&
        (!units_parse_duration(age, &limits->keep_age_ms) || limits->keep_age_ms == 0)) {
        return error_set(err, ST_INVALID, "keep_age must be a duration above 0, such as 90d");
    }
    if (limits->keep_versions == 0 && age == NULL) {
        return error_set(err, ST_INVALID, "say what to keep. Send keep_versions, keep_age or both");
    }
    return ST_OK;
}

enum status retention_prune(struct exchange *exchange, struct error *err)
{
    struct prune_request request = {&exchange->name, exchange->actor,
                                    .is_awaited = exchange_is_awaited, .self = exchange};
    SCOPED(prune_outcome) outcome = {0};
    enum status status = read_prune(exchange, &request, err);

    if (status == ST_OK) {
        status = ledger_prune(exchange->ledger, &request, &outcome, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_t *reply = json_pack("{sb sO}", "dry_run", request.dry_run, "versions", outcome.versions);
    doc_set_text(reply, "name", exchange->name.text);
    doc_set_number(reply, "head", outcome.head);
    doc_set_number(reply, "count", outcome.count);
    doc_set_number(reply, "size", outcome.bytes);
    field_put_flag(reply, "clock_in_doubt", outcome.clock_in_doubt);
    if (outcome.count > 0) {
        doc_set_text(reply, "warning", ledger_removal_warning(exchange->ledger));
    }
    return exchange_reply(exchange, reply);
}

/* By asking again and again, a caller can work out a whole secret from its first characters. */
static void note_matches_read(const struct exchange *exchange, const json_t *leaks)
{
    for (size_t i = 0; i < json_array_size(leaks); i++) {
        struct leak leak = leak_decode(json_array_get(leaks, i));

        if (leak.unsearched == NULL) {
            reads_note(exchange, GIVES_MATCH, (struct access_row){.state = leak.state});
        }
    }
}

enum status retention_find_secret(struct exchange *exchange, struct error *err)
{
    const struct api_options *options = exchange->options;
    struct leak_query query = {exchange->ledger, options->workspaces, options->runs != NULL,
                               exchange->name.text, .steps = LEAK_PAGE_STEPS};
    const struct parameter body[] = {{"secret", .text = &query.secret},
                                     {"after", .text = &query.after},
                                     {"limit", .number = &query.steps}};
    json_auto_t *leaks = json_array();
    SCOPED(buf) next = {0};
    struct name pattern;

    if (name_pattern_parse(query.pattern, &pattern, err) != ST_OK ||
        exchange_read_body(exchange, body, COUNT_OF(body), err) != ST_OK) {
        return ST_INVALID;
    }
    query.steps = query.steps < LEAK_PAGE_STEPS ? query.steps : LEAK_PAGE_STEPS;
    enum status status = leaks_find(&query, leaks, &next, err);
    if (status != ST_OK) {
        return status;
    }
    note_matches_read(exchange, leaks);
    json_t *reply = json_pack("{sO ss?}", "leaks", leaks, "next", next.data);
    if (next.len == 0) {
        doc_set_text(reply, "warning", ledger_removal_warning(exchange->ledger));
    }
    return exchange_reply_large(exchange, reply, err);
}
