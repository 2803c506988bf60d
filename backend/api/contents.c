#include "backend/insight/contents.h"
#include "backend/api/access.h"
#include "backend/api/handlers.h"
#include "backend/api/reads.h"
#include "backend/ledger/read.h"
#include "backend/workspaces/workspaces.h"
#include "base/text.h"

enum {
    ROWS_MAX = 10000
};

static enum status read_query(struct exchange *exchange, struct contents_query *query,
                              struct error *err)
{
    bool values = text_equals(http_request_query(exchange->request, "values"), "true");

    *query = (struct contents_query){.filter = http_request_query(exchange->request, "filter"),
                                     .limit = LEDGER_PAGE_ROWS,
                                     .show = values ? DIFF_VALUES : DIFF_PATHS};
    if (values && access_require(exchange, ACTION_READ, exchange->name.text, err) != ST_OK) {
        return ST_REFUSED;
    }
    enum status status = exchange_query_number(exchange, "limit", 1, &query->limit, err);
    query->limit = query->limit < ROWS_MAX ? query->limit : ROWS_MAX;
    return status == ST_OK ? exchange_query_number(exchange, "after", 1, &query->after, err)
                           : status;
}

enum status version_contents(struct exchange *exchange, struct error *err)
{
    SCOPED(side) side = {0};
    struct contents_query query;
    json_t *reply = NULL;
    json_auto_t *variables = NULL;
    enum status status = read_query(exchange, &query, err);

    if (status == ST_OK) {
        status = exchange_id_number(exchange, &side.ref.number, err);
    }
    if (status == ST_OK) {
        status = side_read(&side, exchange->ledger, &exchange->name, err);
    }
    if (status == ST_OK) {
        status = side_split(&side, err);
    }
    if (status == ST_OK) {
        status =
            workspaces_secrets(exchange->options->workspaces, &exchange->name, &variables, err);
        query.variables = variables;
    }
    if (status == ST_OK) {
        status = contents_describe(&side, &query, &reply, err);
    }
    if (query.show == DIFF_VALUES) {
        reads_note(exchange, GIVES_OUTPUTS, (struct access_row){.version = side.ref.number});
    }
    return status == ST_OK ? exchange_reply_large(exchange, reply, err) : status;
}
