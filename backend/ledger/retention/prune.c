#include "backend/ledger/retention/prune.h"

#include "backend/journal/removal.h"
#include "backend/ledger/read.h"
#include "backend/ledger/recover/import.h"
#include "backend/ledger/retention/retention.h"

struct plan {
    struct ledger *ledger;
    const struct prune_request *request;
    int64_t head;
    int64_t room; /* How many may be taken. */
    struct prune_outcome taken;
    int64_t settled; /* Up to here, each version is taken or spared. */
};

static void plan_release(struct plan *plan)
{
    prune_outcome_release(&plan->taken);
}

void prune_outcome_release(struct prune_outcome *outcome)
{
    json_decref(outcome->versions);
    *outcome = (struct prune_outcome){0};
}

static int64_t last_candidate(const struct plan *plan)
{
    const struct prune_request *request = plan->request;
    int64_t last =
        plan->head - (request->limits.keep_versions > 0 ? request->limits.keep_versions : 1);

    return request->up_to > 0 && request->up_to < last ? request->up_to : last;
}

/* A version ages from when its successor came: until then it was in use, however old its write. */
static bool is_young(const struct plan *plan, const struct entry *successor)
{
    int64_t keep_age_ms = plan->request->limits.keep_age_ms;
    int64_t time_ms = 0;

    return keep_age_ms > 0 && successor->damage == NULL &&
           (!import_arrival(successor, &time_ms) ||
            clock_wall_ms(plan->ledger->options.clock) - time_ms <= keep_age_ms);
}

/* A damaged successor has no body either, and may have been a delete. */
static bool can_go(const struct retention *retention, const struct entry *version,
                   const struct entry *successor)
{
    return entry_has_body(version) && entry_purge_note(version) == NULL &&
           entry_has_body(successor) && !retention_is_pinned(retention, version->number);
}

/* Goes on from where the last prune ended, to the first version that is too young. Most runs end
 * at once, so the first read is a small one. */
static enum status choose(struct plan *plan, const struct retention *retention, struct error *err)
{
    int64_t last = last_candidate(plan);

    plan->settled = retention_pruned_to(retention);
    for (int64_t step = 1; plan->settled < last; step = LEDGER_PAGE_ROWS - 1) {
        SCOPED(entry_page) batch = {0};
        size_t count = (size_t)(last - plan->settled < step ? last - plan->settled : step);
        enum status status =
            journal_read_many(plan->ledger->journals, versions_of(plan->request->name).text,
                              plan->settled + 1, count + 1, batch.rows, err);

        if (status != ST_OK) {
            return status;
        }
        for (size_t i = 0; i < count; i++, plan->settled++) {
            const struct entry *version = &batch.rows[i];

            if (plan->taken.count == plan->room || is_young(plan, &batch.rows[i + 1])) {
                return ST_OK;
            }
            if (can_go(retention, version, &batch.rows[i + 1])) {
                ranges_add(plan->taken.versions, version->number);
                plan->taken.count++;
                plan->taken.bytes += doc_number(version->record, "size", 0);
            }
        }
    }
    return ST_OK;
}

static enum status check_head(const struct plan *plan, struct error *err)
{
    SCOPED(entry) head = {0};
    SCOPED_BODY *body = NULL;
    enum status status =
        journal_read_whole(plan->ledger->journals, versions_of(plan->request->name).text,
                           plan->head, &head, &body, err);

    /* Then it is the head no longer, and whoever pruned it checked its successor. */
    if (status == ST_OK || (status == ST_REFUSED && err->cause == CAUSE_PURGED)) {
        return ST_OK;
    }
    return error_wrap(err, status, "nothing is pruned while the newest version cannot be read");
}

static enum status make_plan(struct plan *plan, const struct retention *retention,
                             struct error *err)
{
    prune_outcome_release(&plan->taken);
    plan->taken.versions = json_array();

    enum status status = choose(plan, retention, err);
    if (status != ST_OK || plan->taken.count == 0) {
        return status;
    }
    status = retention_check_pins(retention, plan->request->name, err);
    return status == ST_OK ? check_head(plan, err) : status;
}

static enum status make_prune(void *self, const struct retention *retention, json_t **fields,
                              struct error *err)
{
    struct plan *plan = self;
    enum status status = make_plan(plan, retention, err);

    if (status == ST_OK && plan->taken.count > 0) {
        *fields =
            retention_record(retention, KIND_PRUNE, &plan->request->actor, plan->request->reason);
        json_object_set(*fields, "versions", plan->taken.versions);
        doc_set_number(*fields, "pruned_to", plan->settled);
    }
    return status;
}

static enum status rehearse(struct plan *plan, struct error *err)
{
    SCOPED(retention) retention = {0};
    enum status status = retention_load_newest(plan->ledger, plan->request->name, &retention, err);

    plan->room = INT64_MAX;
    return status == ST_OK ? make_plan(plan, &retention, err) : status;
}

enum status ledger_prune(struct ledger *ledger, const struct prune_request *request,
                         struct prune_outcome *outcome, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = ledger_head(ledger, request->name, &head, err);
    bool more = request->limits.keep_versions > 0 || request->limits.keep_age_ms > 0;

    if (status == ST_OK) {
        status = import_check_finished(&head, err);
    }
    outcome->versions = json_array();
    while (status == ST_OK && more) {
        SCOPED(plan) plan = {ledger, request, head.number, .room = PRUNE_EVENT_VERSIONS_MAX};
        int64_t event = 0;

        status = request->dry_run
                     ? rehearse(&plan, err)
                     : retention_append(ledger, request->name, make_prune, &plan, &event, err);
        if (status == ST_OK) {
            json_array_extend(outcome->versions, plan.taken.versions);
            outcome->count += plan.taken.count;
            outcome->bytes += plan.taken.bytes;
        }
        more = plan.taken.count == plan.room &&
               (request->is_awaited == NULL || request->is_awaited(request->self));
    }
    return status;
}
