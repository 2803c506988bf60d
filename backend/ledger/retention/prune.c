#include "backend/ledger/retention/prune.h"

#include "backend/journal/iterator.h"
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
static bool can_go(const json_t *pins, const struct entry *version, const struct entry *successor)
{
    return entry_has_body(version) && entry_purge_note(version) == NULL &&
           entry_has_body(successor) && !doc_has_number(pins, version->number);
}

/* Goes on from where the last prune ended, to the first version that is too young. Most runs end
 * at once, so the first read is a small one. */
static enum status choose(struct plan *plan, struct event last, struct error *err)
{
    SCOPED(journal_iterator) versions =
        journal_forwards(plan->ledger->journals, versions_of(plan->request->name).text,
                         last.pruned_to + 1, last_candidate(plan) + 1, err);
    SCOPED(entry) version = {0};

    plan->settled = last.pruned_to;
    versions.batch_size = 2;
    for (struct entry *next; (next = journal_next(&versions)) != NULL; entry_move(&version, next)) {
        if (version.number == 0) {
            continue;
        }
        if (plan->taken.count == plan->room || is_young(plan, next)) {
            break;
        }
        if (can_go(last.pins, &version, next)) {
            ranges_add(plan->taken.versions, version.number);
            plan->taken.count++;
            plan->taken.bytes += version_of(&version).content.size;
        }
        plan->settled = version.number;
    }
    return versions.status;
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

static enum status make_plan(struct plan *plan, const struct orders *orders, struct error *err)
{
    prune_outcome_release(&plan->taken);
    plan->taken.versions = json_array();

    enum status status = choose(plan, retention_newest(orders), err);
    if (status != ST_OK || plan->taken.count == 0) {
        return status;
    }
    status = retention_check_pins(orders, plan->request->name, err);
    return status == ST_OK ? check_head(plan, err) : status;
}

static enum status decide_prune(void *self, const struct entry *head, const struct orders *earlier,
                                json_t **fields, struct error *err)
{
    struct plan *plan = self;
    enum status status = make_plan(plan, earlier, err);

    (void)head;
    if (status == ST_OK && plan->taken.count > 0) {
        struct event event =
            retention_next(earlier, KIND_PRUNE, &plan->request->actor, plan->request->reason);

        event.versions = plan->taken.versions;
        event.pruned_to = plan->settled;
        *fields = retention_encode(event);
    }
    return status;
}

static enum status plan_dry_run(struct plan *plan, struct error *err)
{
    SCOPED(orders) orders = {0};
    enum status status = retention_read(plan->ledger, plan->request->name, &orders, err);

    plan->room = INT64_MAX;
    return status == ST_OK ? make_plan(plan, &orders, err) : status;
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
                     ? plan_dry_run(&plan, err)
                     : retention_record(ledger, request->name, decide_prune, &plan, &event, err);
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
