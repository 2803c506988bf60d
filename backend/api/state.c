#include <inttypes.h>
#include <string.h>

#include "backend/api/access.h"
#include "backend/api/download.h"
#include "backend/api/handlers.h"
#include "backend/api/reads.h"
#include "backend/api/view.h"
#include "backend/ledger/intent.h"
#include "backend/ledger/read.h"
#include "backend/ledger/write/write.h"

/* The last state format that kept outputs inside the root module. */
enum {
    FORMAT_WITH_MODULES = 3
};

/* Clients print nothing of a refusal but its status. They do print the target of a 307 that they
 * cannot follow, and do not retry it. */
static void refuse_in_the_terminal(struct exchange *exchange, const struct error *err)
{
    struct http_reply *reply = &exchange->request->reply;
    SCOPED_FREE char *location =
        mem_printf("refused: %s: %s", cause_name(err->cause), err->message);

    /* What follows a '#' would have to be valid in a URL, and quotes are printed escaped. */
    for (char *c = strpbrk(location, "#\""); c != NULL; c = strpbrk(c, "#\"")) {
        *c = *c == '#' ? '_' : '\'';
    }
    http_reply_error(reply, err->cause, err->message, exchange->error_members);
    http_reply_add_header(reply, "Location", location);
    reply->status = 307;
}

/* Whoever reads a renamed state has no other way to learn its new name. */
static enum status explain_if_renamed(struct exchange *exchange, enum status status,
                                      struct error *err)
{
    struct error ignored; /* The client is told the new name all the same. */

    if (status != ST_REFUSED || err->cause != CAUSE_RENAMED) {
        return status;
    }
    intent_finish(exchange->ledger, &exchange->name, &ignored);
    refuse_in_the_terminal(exchange, err);
    return ST_OK;
}

/* `*number` 0 is the current version, and becomes its number. */
static enum status read_version(struct exchange *exchange, int64_t *number, enum gives gives,
                                struct body **body, struct error *err)
{
    SCOPED(entry) version = {0};
    enum status status = (exchange->is_bulk ? ledger_read_once : ledger_read)(
        exchange->ledger, &exchange->name, *number, &version, body, err);

    if (status == ST_OK) {
        SCOPED_FREE char *text = mem_printf("%" PRId64, version.number);

        *number = version.number;
        http_reply_add_header(&exchange->request->reply, "Tfledger-Version", text);
        doc_set_number(exchange->log_fields, "version", version.number);
        reads_note(exchange, gives, (struct access_row){.version = version.number});
    }
    return status;
}

enum status state_download(struct exchange *exchange, int64_t number, struct error *err)
{
    SCOPED_BODY *body = NULL;
    enum status status = read_version(exchange, &number, GIVES_STATE, &body, err);

    return status == ST_OK ? download_whole(&exchange->request->reply, body, err) : status;
}

enum status state_read(struct exchange *exchange, struct error *err)
{
    int64_t number = 0;
    enum status status = exchange_query_number(exchange, "version", 1, &number, err);

    return status == ST_OK
               ? explain_if_renamed(exchange, state_download(exchange, number, err), err)
               : status;
}

enum status version_read(struct exchange *exchange, struct error *err)
{
    int64_t number = 0;
    enum status status = exchange_id_number(exchange, &number, err);

    return status == ST_OK ? state_download(exchange, number, err) : status;
}

enum status refusal_read(struct exchange *exchange, struct error *err)
{
    SCOPED(entry) refusal = {0};
    SCOPED_BODY *body = NULL;
    int64_t id = 0;
    enum status status = exchange_id_number(exchange, &id, err);

    if (status == ST_OK) {
        status = ledger_refusal(exchange->ledger, &exchange->name, id, &refusal, &body, err);
        reads_note(exchange, GIVES_REFUSAL, (struct access_row){.refusal = id});
    }
    return status == ST_OK ? download_whole(&exchange->request->reply, body, err) : status;
}

static enum status download_outputs(struct http_reply *reply, const struct content *content,
                                    const char *resources, struct error *err)
{
    const struct tfstate_summary *summary = &content->summary;
    bool in_module = summary->format > 0 && summary->format <= FORMAT_WITH_MODULES;
    json_auto_t *start = json_object();
    SCOPED(buf) before = {0};
    SCOPED_FREE char *after = mem_printf(",\"resources\":[%s]}\n", resources);

    doc_set_number(start, "version", summary->format);
    doc_set_text(start, "terraform_version", summary->client_version);
    doc_set_number(start, "serial", summary->serial);
    doc_set_text(start, "lineage", summary->lineage);
    doc_dump(start, &before);
    buf_truncate(&before, before.len - 1);
    buf_printf(&before, ",%s\"outputs\":%s", in_module ? "\"modules\":[{\"path\":[\"root\"]," : "",
               summary->outputs_at.len == 0 ? "{}" : "");
    return download_part(reply, buf_span(&before), content->body, summary->outputs_at,
                         in_module ? SPAN(",\"resources\":{}}]}\n") : span_of(after), err);
}

enum status state_read_for_outputs(struct exchange *exchange, int64_t *number,
                                   struct content *content, struct error *err)
{
    SCOPED_BODY *body = NULL;
    enum status status = read_version(exchange, number, GIVES_OUTPUTS, &body, err);

    if (status == ST_OK) {
        status = content_from_body(body, content, err);
    }
    if (status == ST_OK && content->summary.encrypted) {
        return error_refuse(err, CAUSE_OPAQUE,
                            "OpenTofu encrypted this state, so the server cannot take the outputs "
                            "out of it. Read it at /state/NAME, with its key");
    }
    return status;
}

enum status state_download_outputs(struct exchange *exchange, const char *resources,
                                   struct error *err)
{
    SCOPED(content) content = {0};
    int64_t number = 0;
    enum status status = state_read_for_outputs(exchange, &number, &content, err);

    if (status != ST_OK) {
        return status;
    }
    if (resources[0] != '\0' && content.summary.format <= FORMAT_WITH_MODULES) {
        return error_refuse(err, CAUSE_OPAQUE,
                            "this state has the format of Terraform 0.11 or older. Read its "
                            "outputs at /outputs/NAME, or apply once with a newer client");
    }
    return download_outputs(&exchange->request->reply, &content, resources, err);
}

enum status state_outputs(struct exchange *exchange, struct error *err)
{
    return explain_if_renamed(exchange, state_download_outputs(exchange, "", err), err);
}

enum status state_write(struct exchange *exchange, struct error *err)
{
    const char *lock_id = http_request_query(exchange->request, "ID");
    struct writer writer = access_writer(
        exchange, access_lock_proof(exchange, span_of(lock_id).len > 0 ? lock_id : NULL));
    SCOPED(write_outcome) outcome = {0};
    /* A client writes to the address that it read from, query and all. */
    enum status status = exchange_query_number(exchange, "version", 1, &writer.read_version, err);

    if (status == ST_OK) {
        status = ledger_write(exchange->ledger, &exchange->name, &writer, &exchange->content,
                              &outcome, err);
    }
    doc_set_number(exchange->log_fields, "bytes", exchange->content.body->size);
    if (status == ST_OK) {
        doc_set_number(exchange->log_fields, "version", outcome.version.number);
        return exchange_reply(exchange, view_version(&outcome.version));
    }
    if (outcome.refusal == 0) {
        return status;
    }
    doc_set_number(exchange->error_members, "refusal", outcome.refusal);
    /* A 5xx stays one, since the client's retry may succeed. */
    if (exchange->options->explain_refusals && cause_http_status(err->cause) < 500) {
        refuse_in_the_terminal(exchange, err);
        return ST_OK;
    }
    return status;
}
