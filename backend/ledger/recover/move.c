#include "backend/ledger/recover/move.h"

#include "backend/ledger/internal.h"
#include "backend/ledger/read.h"
#include "backend/tfstate/readdress.h"
#include "base/random.h"
#include "base/text.h"

/* A version of the state that the resource leaves. */
static struct version departure_version(const struct intent *intent, enum kind kind)
{
    struct actor actor = intent_actor(intent);
    struct version version = version_start(kind, &actor, intent->by.reason);

    version.move = move_decode(intent->details);
    return version;
}

/* The serial stays, so a saved plan survives a move that is given up. */
static enum status append_unchanged(struct state_pair *pair, struct version version,
                                    struct error *err)
{
    SCOPED(entry) current = {0};
    SCOPED(entry) appended = {0};
    SCOPED(content) content = {0};
    SCOPED_BODY *body = NULL;
    enum status status =
        ledger_read(pair->ledger, &pair->from_name, pair->from.head.number, &current, &body, err);

    if (status == ST_OK) {
        status = content_from_body(body, &content, err);
    }
    if (status == ST_OK) {
        status = change_commit(&pair->from, &pair->from_name, version, &content, &appended, err);
    }
    if (status == ST_OK) {
        entry_move(&pair->from.head, &appended);
    }
    return status;
}

static enum status append_result(const struct plan *plan, struct server_lock *lock,
                                 struct error *err)
{
    SCOPED(entry) appended = {0};
    enum status status = plan_commit(plan, lock, &appended, err);

    if (status == ST_OK) {
        entry_move(&lock->head, &appended);
    }
    return status;
}

static enum status append_arrival(struct state_pair *pair, const struct intent *intent,
                                  struct move_plan *plan, struct error *err)
{
    struct move departure = move_decode(intent->details);
    json_auto_t *unbound = json_object();
    enum status status = move_plan_arrival(plan, pair->to.head.number, err);

    plan->to.version = departure_version(intent, KIND_MOVE);
    /* What takes a deleted state's name is a new state, which that state's stack does not own. */
    if (!entry_has_body(&pair->to.head)) {
        plan->to.version.binding = binding_decode(unbound);
    }
    plan->to.version.move = (struct move){.id = departure.id,
                                          .from = intent->from,
                                          .address = departure.other_address,
                                          .other_address = departure.address,
                                          .other_version = pair->from.head.number};
    return status == ST_OK ? append_result(&plan->to, &pair->to, err) : status;
}

/* For a second state that has gone on since the move began. */
static enum status find_arrival(struct state_pair *pair, struct move move, bool *has_arrived,
                                struct error *err)
{
    SCOPED(entry) version = {0};
    enum status status =
        pair->to.head.number < move.other_version
            ? ST_OK
            : journal_read(pair->ledger->journals, versions_of(&pair->to_name).text,
                           move.other_version, &version, err);

    *has_arrived = text_equals(version_of(&version).move.id, move.id);
    return status == ST_OK && version.damage != NULL
               ? error_set(err, ST_DAMAGED, "%s, and decides the move. Restore it from a backup",
                           version.damage)
               : status;
}

static enum status take_move_steps(struct state_pair *pair, const struct intent *intent,
                                   struct move_plan *plan, struct error *err)
{
    struct move move = move_decode(intent->details);
    bool is_due = pair->to.head.number + 1 == move.other_version;
    bool has_arrived = false;
    enum status status = ST_OK;

    if (!intents_are_same(version_of(&pair->from.head).intent, *intent)) {
        struct version beginning = departure_version(intent, KIND_MOVE_BEGIN);

        beginning.intent = *intent;
        status = append_unchanged(pair, beginning, err);
    }
    if (status == ST_OK && !is_due) {
        status = find_arrival(pair, move, &has_arrived, err);
    }
    if (status == ST_OK && !is_due && !has_arrived) {
        return append_unchanged(pair, departure_version(intent, KIND_MOVE_CANCEL), err);
    }
    if (status == ST_OK) {
        status = move_plan_departure(plan, pair->from.head.number, err);
    }
    if (status == ST_OK && is_due) {
        status = append_arrival(pair, intent, plan, err);
    }
    plan->from.version = departure_version(intent, KIND_MOVE);
    return status == ST_OK ? append_result(&plan->from, &pair->from, err) : status;
}

enum status move_finish(void *self, struct state_pair *pair, const struct intent *intent,
                        struct error *err)
{
    struct move move = move_decode(intent->details);
    /* `intent` may point into a head, which the steps replace. */
    json_auto_t *record = intent_encode(intent);
    struct intent own = intent_decode(record);
    SCOPED(address) address = {0};
    SCOPED(address) as = {0};
    SCOPED(move_plan) plan = {.from = {.ledger = pair->ledger, .change.name = &pair->from_name},
                              .to = {.ledger = pair->ledger, .change.name = &pair->to_name},
                              .address = &address,
                              .as = &as};
    enum status status = address_parse(move.address, &address, err);

    (void)self;
    if (status == ST_OK) {
        status = address_parse(move.other_address, &as, err);
    }
    if (status == ST_OK) {
        status = take_move_steps(pair, &own, &plan, err);
    }
    /* A version got in between, so the locks were lost. The next attempt sees whose it is. */
    if (status == ST_REFUSED && err->cause == CAUSE_HEAD_MOVED) {
        return intent_refuse(&own, err);
    }
    return status == ST_OK
               ? ST_OK
               : error_wrap(err, status,
                            "the move from %s to %s may be unfinished (run it again to finish it)",
                            own.from, own.to);
}

static enum status check_head(const struct plan *plan, const struct entry *head, struct error *err)
{
    enum status status = head_check_open(head, err);

    return status == ST_OK ? change_check_expected(&plan->change, head, err) : status;
}

static enum status plan_at_heads(struct move_plan *plan, const struct entry *from,
                                 const struct entry *to, struct error *err)
{
    enum status status = check_head(&plan->from, from, err);

    if (status == ST_OK) {
        status = check_head(&plan->to, to, err);
    }
    if (status == ST_OK) {
        status = move_plan_departure(plan, from->number, err);
    }
    return status == ST_OK ? move_plan_arrival(plan, to->number, err) : status;
}

static enum status preview_move(struct move_plan *plan, const struct entry *from, struct error *err)
{
    SCOPED(entry) to = {0};
    enum status status =
        journal_head(plan->to.ledger->journals, versions_of(plan->to.change.name).text, &to, err);

    if (status == ST_OK) {
        status = plan_at_heads(plan, from, &to, err);
    }
    return status == ST_OK ? move_plan_warn(plan, err) : status;
}

/* Whatever the steps could refuse must be refused before the first state is closed. */
static enum status rehearse_move(const struct move_plan *plan, const struct state_pair *pair,
                                 struct error *err)
{
    SCOPED(move_plan) rehearsal = *plan;

    return plan_at_heads(&rehearsal, &pair->from.head, &pair->to.head, err);
}

static enum status perform_move(const struct move_plan *plan, struct entry *done, struct error *err)
{
    const struct change_request *change = &plan->from.change;
    const struct name *to = plan->to.change.name;
    SCOPED(state_pair) pair = {0};
    char id[RANDOM_ID_SIZE];
    enum status status =
        state_pair_lock(&pair, plan->from.ledger, change->name, to, &change->actor, KIND_MOVE, err);

    if (status == ST_OK) {
        status = rehearse_move(plan, &pair, err);
    }
    if (status != ST_OK) {
        return status;
    }
    random_id(id);
    json_auto_t *details = move_encode(&(struct move){.id = id,
                                                      .to = to->text,
                                                      .address = buf_text(&plan->address->text),
                                                      .other_address = buf_text(&plan->as->text),
                                                      .other_version = pair.to.head.number + 1});
    struct intent intent = {.kind = KIND_MOVE,
                            .id = id,
                            .from = change->name->text,
                            .to = to->text,
                            .by = authorship_of(&change->actor, change->reason),
                            .details = details};

    status = intent_perform(&pair, &intent, err);
    if (status == ST_OK) {
        entry_move(done, &pair.from.head);
    }
    return status;
}

static bool ends_same_move(const struct entry *head, const struct move_plan *plan)
{
    struct version version = version_of(head);

    return version.kind == KIND_MOVE && text_equals(version.move.to, plan->to.change.name->text) &&
           text_equals(version.move.address, buf_text(&plan->address->text)) &&
           text_equals(version.move.other_address, buf_text(&plan->as->text));
}

enum status ledger_move(struct move_plan *plan, bool dry_run, struct entry *done, struct error *err)
{
    struct ledger *ledger = plan->from.ledger;
    const struct name *from = plan->from.change.name;
    SCOPED(entry) head = {0};

    if (text_equals(from->text, plan->to.change.name->text)) {
        return error_set(err, ST_INVALID,
                         "both states are %s. Within one state, use a `moved` block or `state mv`",
                         from->text);
    }
    enum status status = readdress_check(plan->address, plan->as, err);
    if (status == ST_OK) {
        status = intent_finish(ledger, from, err);
    }
    if (status == ST_OK) {
        status = intent_finish(ledger, plan->to.change.name, err);
    }
    if (status == ST_OK) {
        status = ledger_head(ledger, from, &head, err);
    }
    if (status != ST_OK) {
        return status;
    }
    if (ends_same_move(&head, plan)) {
        entry_move(done, &head);
        return ST_OK;
    }
    return dry_run ? preview_move(plan, &head, err) : perform_move(plan, done, err);
}
