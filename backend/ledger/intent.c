#include "backend/ledger/intent.h"

#include <string.h>

#include "backend/journal/marker.h"
#include "backend/ledger/internal.h"

enum status state_pair_lock(struct state_pair *pair, struct ledger *ledger, const struct name *from,
                            const struct name *to, const struct actor *actor, enum kind kind,
                            struct error *err)
{
    int order = strcmp(from->text, to->text);
    const char *operation = kind_table[kind].name;

    *pair = (struct state_pair){.ledger = ledger, .from_name = *from, .to_name = *to};
    if (order == 0) {
        return error_set(err, ST_INVALID, "both names are %s. Name two different states", to->text);
    }
    enum status status = server_lock_init(order < 0 ? &pair->from : &pair->to, ledger,
                                          order < 0 ? from : to, actor, operation, err);
    return status == ST_OK ? server_lock_init(order < 0 ? &pair->to : &pair->from, ledger,
                                              order < 0 ? to : from, actor, operation, err)
                           : status;
}

void state_pair_release(struct state_pair *pair)
{
    server_lock_release(&pair->from);
    server_lock_release(&pair->to);
}

void ledger_use_finisher(struct ledger *ledger, enum kind kind, intent_finisher *finish, void *self)
{
    ledger->finishers[kind].finish = finish;
    ledger->finishers[kind].self = self;
}

static enum status call_finisher(struct state_pair *pair, const struct intent *intent,
                                 struct error *err)
{
    const struct finisher *finisher = &pair->ledger->finishers[intent->kind];

    if (finisher->finish == NULL) {
        return error_refuse(err, CAUSE_UNFINISHED,
                            "a change to %s and %s is unfinished, and this node does not know its "
                            "kind. Upgrade the node",
                            intent->from, intent->to);
    }
    return finisher->finish(finisher->self, pair, intent, err);
}

enum status intent_perform(struct state_pair *pair, const struct intent *intent, struct error *err)
{
    enum status status =
        marker_raise_format(journals_store(pair->ledger->journals), MARKER_FORMAT_RULES, err);

    return status == ST_OK ? call_finisher(pair, intent, err) : status;
}

enum status intent_check_finished(struct ledger *ledger, const struct entry *head,
                                  struct error *err)
{
    struct intent intent = version_of(head).intent;
    SCOPED(entry) other = {0};
    struct name to;

    if (intent.json == NULL) {
        return ST_OK;
    }
    if (intent.done_at == 0) {
        return intent_refuse(&intent, err);
    }
    enum status status = name_parse(intent.to, &to, err);
    if (status == ST_OK) {
        status = journal_head(ledger->journals, versions_of(&to).text, &other, err);
    }
    return status == ST_OK && other.number < intent.done_at ? intent_refuse(&intent, err) : status;
}

static bool is_unfinished(enum status status, const struct error *err)
{
    return status == ST_REFUSED && err->cause == CAUSE_UNFINISHED;
}

enum status intent_finish(struct ledger *ledger, const struct name *name, struct error *err)
{
    SCOPED(entry) head = {0};
    SCOPED(state_pair) pair = {0};
    struct name from;
    struct name to;
    enum status status = journal_head(ledger->journals, versions_of(name).text, &head, err);

    if (status != ST_OK ||
        !is_unfinished(status = intent_check_finished(ledger, &head, err), err)) {
        return status;
    }
    struct intent intent = version_of(&head).intent;
    struct actor actor = intent_actor(&intent);

    if (name_parse(intent.from, &from, err) != ST_OK || name_parse(intent.to, &to, err) != ST_OK) {
        return ST_REFUSED;
    }
    status = state_pair_lock(&pair, ledger, &from, &to, &actor, intent.kind, err);
    if (status != ST_OK) {
        return status;
    }
    /* Another node may have finished it before the locks were free. */
    const struct entry *now = strcmp(name->text, from.text) == 0 ? &pair.from.head : &pair.to.head;
    if (!intents_are_same(intent, version_of(now).intent)) {
        return ST_OK;
    }
    status = intent_check_finished(ledger, now, err);
    return is_unfinished(status, err) ? call_finisher(&pair, &intent, err) : status;
}
