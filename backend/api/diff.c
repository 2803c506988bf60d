#include "backend/insight/diff.h"
#include "backend/api/download.h"
#include "backend/api/handlers.h"
#include "backend/api/reads.h"
#include "backend/api/routes.h"
#include "backend/api/unmatched.h"
#include "backend/api/view.h"
#include "backend/insight/operation_view.h"
#include "backend/ledger/events.h"
#include "backend/ledger/read.h"
#include "backend/ledger/recover/past_moves.h"
#include "backend/workspaces/workspaces.h"

struct comparison {
    struct side sides[2];
    struct operations operations; /* That of the second side, if the sides may be its ends. */
    struct address address;
    struct secrets secrets;
    struct diff_options options;
};

static void comparison_release(struct comparison *comparison)
{
    side_release(&comparison->sides[0]);
    side_release(&comparison->sides[1]);
    operations_release(&comparison->operations);
    address_release(&comparison->address);
    secrets_release(&comparison->secrets);
}

/* A name with only refused writes has no head, and they are compared with nothing. */
static enum status find_head(struct exchange *exchange, struct side_ref *ref, bool may_lack,
                             struct error *err)
{
    SCOPED(entry) head = {0};

    if (ref->number != SIDE_HEAD) {
        return ST_OK;
    }
    enum status status = ledger_head(exchange->ledger, &exchange->name, &head, err);
    ref->number = head.number;
    return may_lack && status == ST_REFUSED && err->cause == CAUSE_NO_STATE ? ST_OK : status;
}

/* Without `from`, the current version is compared with the one before its operation, and a
 * numbered version with its predecessor. */
static enum status choose_sides(struct exchange *exchange, struct comparison *comparison,
                                struct error *err)
{
    struct side_ref *from = &comparison->sides[0].ref;
    struct side_ref *to = &comparison->sides[1].ref;
    const char *from_text = http_request_query(exchange->request, "from");
    const char *to_text = http_request_query(exchange->request, "to");

    if (side_ref_parse(from_text != NULL ? from_text : "head", "from", from, err) != ST_OK ||
        side_ref_parse(to_text != NULL ? to_text : "head", "to", to, err) != ST_OK) {
        return ST_INVALID;
    }
    bool is_of_last_operation = from_text == NULL && to->number == SIDE_HEAD;
    enum status status = find_head(exchange, to, from->is_refusal, err);
    if (from_text == NULL && !to->is_refusal) {
        from->number = to->number > 0 ? to->number - 1 : 0;
    }
    if (status == ST_OK) {
        status = find_head(exchange, from, to->is_refusal, err);
    }
    if (status == ST_OK && !from->is_refusal && !to->is_refusal && from->number < to->number) {
        status = operations_find_one(exchange->ledger, &exchange->name, to->number,
                                     &comparison->operations, err);
    }
    if (status == ST_OK && is_of_last_operation && comparison->operations.count > 0) {
        from->number = comparison->operations.items[0].before->number;
    }
    return status;
}

static enum status load_comparison(struct exchange *exchange, struct comparison *comparison,
                                   struct error *err)
{
    const char *address = http_request_query(exchange->request, "address");
    struct side *sides = comparison->sides;
    enum status status =
        exchange_query_number(exchange, "limit", 1, &comparison->options.limit, err);

    if (status == ST_OK && address != NULL) {
        comparison->options.only = &comparison->address;
        status = address_parse(address, &comparison->address, err);
    }
    if (status == ST_OK) {
        status = choose_sides(exchange, comparison, err);
    }
    return status == ST_OK ? sides_load_to_diff(sides, exchange->ledger, &exchange->name, err)
                           : status;
}

static enum status check_address(struct exchange *exchange, const struct comparison *comparison,
                                 struct error *err)
{
    const struct side *sides = comparison->sides;
    struct suggestion nearest = {.typed = buf_text(&comparison->address.text)};

    for (const struct side *side = sides; side < sides + 2; side++) {
        for (size_t i = 0; i < side->inventory.count; i++) {
            if (address_covers(&comparison->address, side->inventory.items[i].address)) {
                return ST_OK;
            }
            SCOPED_FREE char *shown =
                secrets_hide_keys(comparison->options.secrets, side->inventory.items[i].address);
            address_offer(&nearest, shown);
        }
    }
    error_format(err, CAUSE_NONE, "neither side of this diff has the address %s", nearest.typed);
    return unmatched_refuse(exchange, CAUSE_NO_RESOURCE, &nearest,
                            "`tfledger blame` shows the versions that had an address", err);
}

/* For the caller to free. */
static char *name_both_sides(const struct comparison *comparison)
{
    return mem_printf("%s to %s", side_ref_name(comparison->sides[0].ref).text,
                      side_ref_name(comparison->sides[1].ref).text);
}

static void note_sides_read(const struct exchange *exchange, const struct comparison *comparison)
{
    SCOPED_FREE char *compared = name_both_sides(comparison);
    struct access_row read = {.compared = compared};

    for (const struct side *side = comparison->sides; side < comparison->sides + 2; side++) {
        *(side->ref.is_refusal ? &read.refusal : &read.version) = side->ref.number;
    }
    reads_note(exchange, exchange->route->gives, read);
}

static enum status record_reveal(struct exchange *exchange, const struct comparison *comparison,
                                 struct error *err)
{
    SCOPED_FREE char *compared = name_both_sides(comparison);
    const char *reason = NULL;
    enum status status = exchange_reason(exchange, &reason, err);

    if (status != ST_OK) {
        return status;
    }
    if (ledger_options_of(exchange->ledger)->locks == NULL) {
        return error_set(err, ST_INVALID,
                         "a reveal is recorded, which needs a server. Drop --store, or read the "
                         "state with `tfledger show`");
    }
    struct event reveal = event_start(KIND_REVEAL, &exchange->actor, reason);

    reveal.compared = compared;
    reveal.resource = comparison->address.text.data;
    return ledger_record_event(exchange->ledger, &exchange->name, reveal, err);
}

/* Adds `operation`, if the two sides are the ends of one. */
static void add_operation(const struct comparison *comparison, json_t *view)
{
    const struct side *sides = comparison->sides;
    const struct operation *operation = comparison->operations.items;
    SCOPED(delta) delta = {0};

    if (operation == NULL || operation->before->number != sides[0].ref.number ||
        operation->last->number != sides[1].ref.number) {
        return;
    }
    delta_between(&sides[0].inventory, &sides[1].inventory, &delta);
    json_auto_t *counted = json_pack("{so}", "changes", diff_describe_counts(&delta, ITEM_MANAGED));
    json_object_set_new(view, "operation", operation_describe(operation, counted));
}

/* A diff to an earlier version or to a refusal is the preview of making that current. */
static enum status warn_of_moves(struct exchange *exchange, struct comparison *comparison,
                                 json_t *view, struct error *err)
{
    const struct side *sides = comparison->sides;
    struct going_back change = {&exchange->name, &sides[0], &sides[1], &sides[1].inventory,
                                &comparison->secrets};
    SCOPED(strings) warnings = {0};
    enum status status = sides[0].ref.is_refusal || sides[1].body == NULL
                             ? ST_OK
                             : past_moves_warn(exchange->ledger, &change, &warnings, err);

    if (warnings.count > 0) {
        json_object_set_new(view, "warnings", doc_strings(&warnings));
    }
    return status;
}

/* The route's variant says how much is shown. */
enum status diff_get(struct exchange *exchange, struct error *err)
{
    enum diff_show show = (enum diff_show)exchange->route->variant;
    SCOPED(comparison) comparison = {.options = {.show = show, .secrets = &comparison.secrets}};
    const struct side *sides = comparison.sides;
    json_auto_t *variables = NULL;
    enum status status = load_comparison(exchange, &comparison, err);

    if (status == ST_OK) {
        status =
            workspaces_secrets(exchange->options->workspaces, &exchange->name, &variables, err);
    }
    if (status == ST_OK) {
        status = sides_add_secrets(&sides[0], &sides[1], variables, &comparison.secrets, err);
    }
    if (status == ST_OK && sides[0].entry.number == 0 && sides[1].entry.number == 0) {
        status = unmatched_check_state(exchange, &exchange->name, err);
    }
    if (status == ST_OK && comparison.options.only != NULL) {
        status = check_address(exchange, &comparison, err);
    }
    if (status == ST_OK && show == DIFF_REVEAL) {
        status = record_reveal(exchange, &comparison, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_auto_t *view =
        json_pack("{so so}", "from", view_side(&sides[0]), "to", view_side(&sides[1]));
    SCOPED_BODY *reply = NULL;
    if (show != DIFF_PATHS) {
        note_sides_read(exchange, &comparison);
    }
    add_operation(&comparison, view);
    status = warn_of_moves(exchange, &comparison, view, err);
    if (status == ST_OK) {
        status = diff_write(&sides[0], &sides[1], &comparison.options, view, &reply, err);
    }
    return status == ST_OK ? download_whole(&exchange->request->reply, reply, err) : status;
}
