/* A run's plan and apply, with their logs, for the clients. */
#include "backend/api/access.h"
#include "backend/api/download.h"
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/runs/internal.h"

enum status client_get_phase(struct exchange *exchange, struct error *err)
{
    enum run_phase phase = cloud_id_phase(exchange->id);
    bool reads = access_allows(exchange, ACTION_READ, exchange->name.text);
    json_auto_t *run = NULL;
    struct run_secret secret;
    enum status status =
        runs_get(exchange->options->runs, &exchange->name, exchange->id_number, &run, err);

    if (status == ST_OK && reads) {
        status = runs_log_secret(exchange->options->runs, &exchange->name, exchange->id_number,
                                 phase, &secret, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_t *resource = resource_of_phase(exchange, run, phase);
    SCOPED_FREE char *url =
        reads ? resource_secret_url(exchange, LOGS, exchange->id, &secret) : NULL;

    doc_set_text(json_object_get(resource, "attributes"), "log-read-url", url);
    return jsonapi_reply(exchange, 200, resource);
}

static enum status read_log_query(struct exchange *exchange, struct log_query *query,
                                  struct error *err)
{
    int64_t limit = LOG_PIECE_MAX_BYTES;

    *query = (struct log_query){
        .name = &exchange->name,
        .number = exchange->id_number,
        .phase = cloud_id_phase(exchange->id),
        .framed = true,
    };
    if (exchange_query_number(exchange, "offset", 0, &query->offset, err) != ST_OK ||
        exchange_query_number(exchange, "limit", 1, &limit, err) != ST_OK) {
        return ST_INVALID;
    }
    query->limit = (size_t)(limit < LOG_PIECE_MAX_BYTES ? limit : LOG_PIECE_MAX_BYTES);
    return ST_OK;
}

enum status client_read_log(struct exchange *exchange, struct error *err)
{
    struct http_reply *reply = &exchange->request->reply;
    SCOPED(buf) text = {0};
    struct log_query query;
    bool done = false;
    enum status status = read_log_query(exchange, &query, err);

    if (status == ST_OK) {
        status = runs_check_log_secret(exchange->options->runs, query.name, query.number,
                                       query.phase, exchange->secret, err);
    }
    if (status == ST_OK) {
        status = runs_read_log(exchange->options->runs, &query, &text, &done, err);
    }
    if (status == ST_OK) {
        reply->status = 200;
        http_reply_add_header(reply, "Content-Type", "text/plain; charset=utf-8");
        buf_move(&reply->body, &text);
    }
    return status;
}

static enum status read_plan(struct exchange *exchange, const char *form, struct error *err)
{
    SCOPED_BODY *body = NULL;
    enum status status = runs_read_plan(exchange->options->runs, &exchange->name,
                                        exchange->id_number, form, &body, err);

    return status == ST_OK ? download_whole(&exchange->request->reply, body, err) : status;
}

enum status client_read_plan_json(struct exchange *exchange, struct error *err)
{
    return read_plan(exchange, FORM_JSON, err);
}

enum status client_read_plan_redacted(struct exchange *exchange, struct error *err)
{
    return read_plan(exchange, FORM_REDACTED, err);
}
