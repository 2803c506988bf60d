#include "backend/api/api.h"

#include "backend/api/access.h"
#include "backend/api/browser.h"
#include "backend/api/mode.h"
#include "backend/api/reads.h"
#include "backend/api/shown.h"
#include "backend/api/unmatched.h"
#include "backend/auth/tokens.h"
#include "backend/http/gzip.h"
#include "backend/ledger/intent.h"
#include "backend/monitor/metrics.h"
#include "base/budget.h"
#include "base/cache.h"
#include "base/parallel.h"
#include "base/text.h"

enum {
    /* One command may have this fraction of the requests that a node serves at a time. */
    BULK_SHARE_DIVISOR = 8
};

struct api {
    struct api_options options;
    struct cache *history_rows;
    struct parallel_pool bulk_pool;
};

struct dispatch {
    struct exchange exchange;
    struct intake intake;
    struct budget_account *account; /* NULL until the request is let in. */
    int64_t start_us;
};

struct api *api_new(const struct api_options *options)
{
    struct api *api = mem_alloc(sizeof(*api));

    api->options = *options;
    api->bulk_pool.limit = options->bulk_threads;
    api->history_rows =
        journals_cache_new(ledger_journals(options->ledger), options->history_cache_bytes);
    return api;
}

void api_free(struct api *api)
{
    if (api != NULL) {
        cache_free(api->history_rows);
        free(api);
    }
}

static void answer_failure(struct dispatch *dispatch, enum status status, const struct error *err)
{
    struct http_reply *reply = &dispatch->exchange.request->reply;
    enum cause cause = error_cause(status, err);

    http_reply_error(reply, cause, err->message, dispatch->exchange.error_members);
    /* A browser would answer the challenge with a dialog of its own. */
    if (cause == CAUSE_UNAUTHENTICATED && !browser_is_page(dispatch->exchange.request)) {
        http_reply_add_header(reply, "WWW-Authenticate", "Basic realm=\"tfledger\"");
    }
    if (dispatch->exchange.table->reword_failure != NULL) {
        dispatch->exchange.table->reword_failure(&dispatch->exchange);
    }
    intake_release(&dispatch->intake);
    budget_shrink();
}

static enum status read_parts(struct exchange *exchange, const struct path_parts *parts,
                              struct error *err)
{
    SCOPED_FREE char *name = span_dup(parts->name);

    exchange->id = span_dup(parts->id);
    exchange->org = span_dup(parts->org);
    exchange->secret = span_dup(parts->secret);
    if (!pattern_has_name(exchange->route->pattern)) {
        return exchange->table->locate == NULL ? ST_OK : exchange->table->locate(exchange, err);
    }
    bool is_prefix = span_starts_with(span_of(exchange->route->pattern), "/v1/matching/") &&
                     parts->name.len > 0 && name[parts->name.len - 1] == '/';
    /* name_parse allows one trailing slash, as matching the path did. Two must not pass. */
    SCOPED_FREE char *whole = mem_printf("%s%s/", name, is_prefix ? "*" : "");
    return name_parse(whole, &exchange->name, err);
}

/* Signing in may need the name, but only a caller who has signed in is told of a bad one. */
static enum status identify_and_read_parts(struct exchange *exchange,
                                           const struct path_parts *parts, struct error *err)
{
    struct error bad_parts;
    enum status parsed = read_parts(exchange, parts, &bad_parts);
    enum status status = access_identify(exchange, err);

    if (status == ST_OK && parsed != ST_OK) {
        *err = bad_parts;
        return parsed;
    }
    return status;
}

static bool is_bulk(const struct exchange *exchange)
{
    return exchange->options->bulk_threads > 0 && exchange->route->access != MAY_ANYBODY &&
           text_equals(exchange->request->method, "GET") &&
           http_request_header(exchange->request, API_BULK_HEADER) != NULL;
}

static enum budget_priority priority_of(const struct exchange *exchange)
{
    const struct route *route = exchange->route;

    if (exchange->is_bulk) {
        return BUDGET_QUERY;
    }
    if (route->body == BODY_STATE || route->body == BODY_OWN || route->body == BODY_LOG ||
        route->body == BODY_FORM) {
        return BUDGET_UPLOAD;
    }
    /* An apply may be waiting for an agent's job, for a lock, or for an admin's change. */
    bool is_urgent = route->access == MAY_AGENT || route->in_lockd ||
                     (route->access == MAY_ADMIN && !text_equals(route->methods, "GET"));

    return span_starts_with(span_of(route->pattern), "/v1/") && !is_urgent ? BUDGET_QUERY
                                                                           : BUDGET_CLIENT;
}

static enum status open_body(struct dispatch *dispatch, struct error *err)
{
    struct exchange *exchange = &dispatch->exchange;
    const struct route *route = exchange->route;

    dispatch->account = budget_account_new(exchange->options->budget, priority_of(exchange));
    BUDGET_SCOPE(dispatch->account);
    enum status status = intake_init(&dispatch->intake, exchange, route->body, err);
    return status == ST_OK && route->body == BODY_OWN ? exchange->table->open_body(exchange, err)
                                                      : status;
}

static enum status admit(struct dispatch *dispatch, struct error *err)
{
    struct exchange *exchange = &dispatch->exchange;
    struct http_request *request = exchange->request;
    struct route_match match;
    SCOPED(buf) allowed = {0};
    enum status status = route_find(exchange->options, request, &match, &allowed, err);

    exchange->table = match.table;
    exchange->route = match.route;
    exchange->is_bulk = status == ST_OK && is_bulk(exchange);
    if (status != ST_OK && err->cause == CAUSE_WRONG_METHOD) {
        http_reply_add_header(&request->reply, "Allow", buf_text(&allowed));
    }
    if (status == ST_OK) {
        status = identify_and_read_parts(exchange, &match.parts, err);
    }
    if (status == ST_OK) {
        status = shown_read(exchange, err);
    }
    if (status == ST_OK && exchange->table->needs_runs && exchange->options->runs == NULL) {
        status =
            error_refuse(err, CAUSE_UNKNOWN_PATH,
                         "remote runs are off on this server. To turn them on, start it with "
                         "--runs, and start a `tfledger agent`; docs/reference/runs.md says how");
    }
    if (status == ST_OK) {
        status = access_check(exchange, err);
    }
    /* Open routes do not count against the limit on requests, which anybody could otherwise use up
     * by not reading the answers. */
    if (status == ST_OK && exchange->route->access != MAY_ANYBODY) {
        status = http_request_take_place(request, priority_of(exchange) == BUDGET_QUERY, err);
    }
    if (status == ST_OK) {
        status = mode_admit(exchange, err);
    }
    return status == ST_OK ? open_body(dispatch, err) : status;
}

static void begin_request(void *self, struct http_request *request)
{
    struct api *api = self;
    struct dispatch *dispatch = mem_alloc(sizeof(*dispatch));
    struct error err;

    request->app_state = dispatch;
    dispatch->start_us = stopwatch_us();
    dispatch->exchange = (struct exchange){
        .options = &api->options,
        .ledger = api->options.ledger,
        .history_rows = api->history_rows,
        .request = request,
        .error_members = json_object(),
        .log_fields = json_object(),
        .reads = json_array(),
    };
    enum status status = request->reply.status == 0 ? admit(dispatch, &err) : ST_OK;
    if (status != ST_OK) {
        answer_failure(dispatch, status, &err);
    }
    reads_record_answer(&dispatch->exchange);
}

static void receive_body(void *self, struct http_request *request, struct span bytes)
{
    struct dispatch *dispatch = request->app_state;
    BUDGET_SCOPE(dispatch->account);
    struct error err;
    enum status status = intake_add(&dispatch->intake, bytes, &err);

    (void)self;
    if (status != ST_OK) {
        answer_failure(dispatch, status, &err);
        reads_record_answer(&dispatch->exchange);
    }
}

/* A request that meets a change to two states finishes it, in case its node has died. A write has
 * been kept as a refusal by then, and is not judged again. */
static enum status handle_after_intent(struct exchange *exchange, struct error *err)
{
    enum status status = exchange->route->handle(exchange, err);
    struct error failure;

    if (status != ST_REFUSED || (err->cause != CAUSE_UNFINISHED && err->cause != CAUSE_RENAMED)) {
        return status;
    }
    bool was_unfinished = err->cause == CAUSE_UNFINISHED;
    if (intent_finish(exchange->ledger, &exchange->name, &failure) != ST_OK) {
        error_append(err, ". This request could not finish the change: %s", failure.message);
        return status;
    }
    if (!was_unfinished || exchange->route->body == BODY_STATE ||
        exchange->route->body == BODY_OWN) {
        return status;
    }
    json_object_clear(exchange->error_members);
    json_array_clear(exchange->reads);
    return exchange->route->handle(exchange, err);
}

static enum status call_handler(struct exchange *exchange, struct error *err)
{
    struct http_reply *reply = &exchange->request->reply;
    enum status handled = handle_after_intent(exchange, err);
    enum status status = unmatched_check_answer(exchange, handled, err);

    if (handled == ST_OK && status != ST_OK) {
        http_reply_release(reply);
    }
    if (status == ST_OK && exchange->warning.len > 0) {
        http_reply_add_header(reply, "Tfledger-Warning", buf_text(&exchange->warning));
    }
    if (status == ST_OK && exchange->is_bulk) {
        size_t share = exchange->options->requests_max / BULK_SHARE_DIVISOR;
        SCOPED_FREE char *count = mem_printf("%zu", share > 0 ? share : 1);

        http_reply_add_header(reply, API_BULK_HEADER, count);
    }
    return status;
}

static void handle_request(void *self, struct http_request *request)
{
    struct api *api = self;
    struct dispatch *dispatch = request->app_state;
    BUDGET_SCOPE(dispatch->account);
    PARALLEL_SCOPE(dispatch->exchange.is_bulk ? &api->bulk_pool : NULL);
    struct error err;
    enum status status = intake_finish(&dispatch->intake, &err);

    if (status == ST_OK) {
        status = access_confirm(&dispatch->exchange, &err);
    }
    if (status == ST_OK) {
        status = call_handler(&dispatch->exchange, &err);
    }
    if (status != ST_OK) {
        answer_failure(dispatch, status, &err);
    }
    reads_record_answer(&dispatch->exchange);
    content_release(&dispatch->exchange.content);
    intake_release(&dispatch->intake);
    gzip_reply(request);
    budget_shrink();
}

static enum log_level level_of(const struct exchange *exchange, bool delivered)
{
    const struct http_reply *reply = &exchange->request->reply;

    if (reply->status >= 500 || reply->cause == CAUSE_DAMAGED ||
        reply->cause == CAUSE_KEY_MISSING) {
        return LOG_LEVEL_ERROR;
    }
    /* These statuses are normal: 303 is a step of signing in, 304 a file that a browser has
     * already, and 404 a new state's first read. */
    bool routine = exchange->is_routine || reply->status == 303 || reply->status == 304 ||
                   reply->status == 404;

    return !delivered || (reply->status >= 300 && !routine) ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO;
}

/* Neither the query nor a header is logged: people put tokens there. */
static void log_request(const struct dispatch *dispatch, bool delivered)
{
    const struct exchange *exchange = &dispatch->exchange;
    const struct http_request *request = exchange->request;
    json_t *fields = json_object();
    char method[16];
    char path[512];

    text_copy(method, sizeof(method), request->method);
    /* A target in absolute form can carry a password. */
    text_copy(path, sizeof(path), request->path[0] == '/' ? request->path : "-");
    tokens_mask_secrets(path);
    doc_set_text(fields, "method", method);
    doc_set_text(fields, "path", path);
    doc_set_number(fields, "status", request->reply.status);
    doc_set_number(fields, "ms", (stopwatch_us() - dispatch->start_us) / 1000);
    doc_set_text(fields, "address", request->address);
    doc_set_text(fields, "actor",
                 exchange->caller.actor[0] != '\0' ? exchange->caller.actor : NULL);
    doc_set_text(fields, "actor_name", caller_display_name(&exchange->caller));
    doc_set_text(fields, "login", exchange->actor.login);
    json_object_update_missing(fields, exchange->log_fields);
    if (request->reply.message != NULL) {
        SCOPED_FREE char *message = mem_strdup(request->reply.message);

        tokens_mask_secrets(message);
        doc_set_text(fields, "error", cause_name(request->reply.cause));
        doc_set_text(fields, "message", message);
    }
    field_put_flag(fields, "disconnected", !delivered);
    log_write(exchange->options->log, level_of(exchange, delivered), "request", fields);
}

static void count_request(const struct dispatch *dispatch)
{
    const struct exchange *exchange = &dispatch->exchange;
    const struct route *route = exchange->route;
    struct route_label label = route == NULL ? (struct route_label){"other", "other"}
                                             : (struct route_label){route->methods, route->pattern};

    if (exchange->options->metrics != NULL) {
        metrics_count_request(exchange->options->metrics, label, exchange->request->reply.status,
                              stopwatch_us() - dispatch->start_us);
    }
}

static void end_request(void *self, struct http_request *request, bool delivered)
{
    struct dispatch *dispatch = request->app_state;
    struct exchange *exchange = &dispatch->exchange;

    (void)self;
    log_request(dispatch, delivered);
    count_request(dispatch);
    intake_release(&dispatch->intake);
    json_decref(exchange->context);
    json_decref(exchange->document);
    json_decref(exchange->error_members);
    json_decref(exchange->log_fields);
    json_decref(exchange->reads);
    buf_release(&exchange->warning);
    caller_release(&exchange->caller);
    free(exchange->ticket);
    free(exchange->id);
    free(exchange->org);
    free(exchange->secret);
    /* The stream goes first, since its thread may still allocate from the account. */
    http_stream_release(&request->reply.stream);
    budget_account_free(dispatch->account);
    free(dispatch);
    request->app_state = NULL;
}

struct http_app api_app(struct api *api)
{
    return (struct http_app){begin_request, receive_body, handle_request, end_request, api};
}
