/* Moving a resource or a module to another state. */
#include "backend/ledger/recover/move.h"
#include "backend/api/access.h"
#include "backend/api/download.h"
#include "backend/api/handlers.h"
#include "backend/api/plan.h"
#include "backend/api/view.h"
#include "backend/insight/diff.h"
#include "backend/workspaces/workspaces.h"

static void add_to_writer(void *writer, struct span bytes)
{
    body_writer_add(writer, bytes);
}

/* `front` goes before the diff. */
static enum status write_half(struct body_writer *writer, const char *front,
                              const struct plan *half, struct secrets *secrets, struct error *err)
{
    json_auto_t *view = json_pack("{so}", "head", view_side(&half->sides[PLAN_HEAD]));
    struct diff_options options = {.secrets = secrets, .stays_tracked = true};
    SCOPED_BODY *diff = NULL;
    enum status status =
        diff_write(&half->sides[PLAN_HEAD], &half->result, &options, view, &diff, err);

    if (status == ST_OK) {
        body_writer_add(writer, span_of(front));
        body_visit(diff, add_to_writer, writer);
    }
    return status;
}

static enum status reply_both_diffs(struct exchange *exchange, struct move_plan *plan,
                                    struct error *err)
{
    json_auto_t *warnings = doc_strings(&plan->from.warnings);
    struct body_writer *writer = body_writer_new();
    SCOPED(buf) front = {0};

    buf_add_text(&front, "{\"moved\":false,\"warnings\":");
    doc_dump(warnings, &front);
    buf_add_text(&front, ",\"from\":");

    enum status status = write_half(writer, front.data, &plan->from, &plan->from.secrets, err);
    if (status == ST_OK) {
        status = write_half(writer, ",\"to\":", &plan->to, &plan->from.secrets, err);
    }
    body_writer_add(writer, SPAN("}\n"));

    SCOPED_BODY *reply = body_writer_finish(writer);
    body_writer_free(writer);
    return status == ST_OK ? download_whole(&exchange->request->reply, reply, err) : status;
}

static enum status reply_moved(struct exchange *exchange, const struct entry *done)
{
    struct move move = version_of(done).move;
    SCOPED_FREE char *undo = move_undo_command(&move, exchange->name.text);

    doc_set_number(exchange->log_fields, "version", done->number);
    return exchange_reply(exchange, json_pack("{sb so so}", "moved", true, "head",
                                              view_version(done), "undo", doc_string(undo)));
}

struct move_operands {
    struct name to;
    struct address address;
    struct address as;
    bool dry_run;
};

static void move_operands_release(struct move_operands *operands)
{
    address_release(&operands->address);
    address_release(&operands->as);
}

static enum status read_move(struct exchange *exchange, struct move_plan *plan,
                             struct move_operands *operands, struct error *err)
{
    const char *address = "";
    const char *to = "";
    const char *as = NULL;
    const struct parameter body[] = {
        {"address", .text = &address},
        {"to", .text = &to},
        {"as", .text = &as},
        {"dry_run", .dry_run = &operands->dry_run},
        {"expect", .expect = &plan->from.change.expect},
        {"expect_to", .expect = &plan->to.change.expect},
        {"reason", .reason = &plan->from.change.reason},
    };
    enum status status = exchange_read_body(exchange, body, COUNT_OF(body), err);

    if (status == ST_OK) {
        status = address_parse(address, &operands->address, err);
    }
    if (status != ST_OK) {
        return status;
    }
    if ((status = address_parse(as != NULL ? as : address, &operands->as, err)) != ST_OK) {
        return error_wrap(err, status, "the new address");
    }
    if ((status = name_parse(to, &operands->to, err)) != ST_OK) {
        return error_wrap(err, status, "the state to move to");
    }
    return access_require(exchange, ACTION_ADMIN, operands->to.text, err);
}

enum status state_move(struct exchange *exchange, struct error *err)
{
    SCOPED(move_operands) operands = {0};
    json_auto_t *variables = NULL;
    SCOPED(move_plan) plan = {plan_for_exchange(exchange), plan_for_exchange(exchange),
                              &operands.address, &operands.as};
    SCOPED(entry) done = {0};
    enum status status = read_move(exchange, &plan, &operands, err);

    if (status == ST_OK) {
        status =
            workspaces_secrets(exchange->options->workspaces, &exchange->name, &variables, err);
    }
    plan.from.variables = variables;
    plan.to.change.name = &operands.to;
    if (status == ST_OK) {
        status = ledger_move(&plan, operands.dry_run, &done, err);
    }
    if (status != ST_OK) {
        return status;
    }
    return done.number != 0 ? reply_moved(exchange, &done) : reply_both_diffs(exchange, &plan, err);
}
