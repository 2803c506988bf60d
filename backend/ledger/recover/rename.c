#include "backend/ledger/recover/rename.h"

#include "backend/journal/iterator.h"
#include "backend/ledger/guard/admit.h"
#include "backend/ledger/guard/binding.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/read.h"
#include "backend/ledger/recover/rename_copy.h"
#include "base/random.h"
#include "base/text.h"

/* The version that closes `from` for good, and names `to`. */
static struct version closing_version(const struct intent *intent, const char *from, const char *to,
                                      int64_t done_at)
{
    struct actor actor = intent_actor(intent);
    struct version version = version_start(KIND_RENAME, &actor, intent->by.reason);

    version.renamed_from = from;
    version.renamed_to = to;
    version.intent = *intent;
    version.intent.from = from;
    version.intent.to = to;
    version.intent.done_at = done_at;
    return version;
}

static enum status append_version(struct server_lock *lock, const struct name *name,
                                  const struct journal_draft *draft, struct error *err)
{
    SCOPED(entry) appended = {0};
    enum status status = journal_append_draft(lock->ledger->journals, versions_of(name).text,
                                              &lock->head, draft, &appended, err);

    if (status == ST_OK) {
        entry_move(&lock->head, &appended);
    }
    return status;
}

/* The version has the content and the salt of the one before it. So its copy can be made from the
 * copy of that one, when the old name has no body left. */
static enum status close_old_name(struct state_pair *pair, const struct intent *intent,
                                  struct error *err)
{
    SCOPED(entry) current = {0};
    SCOPED_BODY *body = NULL;
    SCOPED(safeguards) safeguards = {0};
    enum status status =
        journal_read_stored(pair->ledger->journals, versions_of(&pair->from_name).text,
                            pair->from.head.number, &current, &body, err);

    if (status == ST_OK) {
        status = safeguards_read(pair->ledger, NULL, &safeguards, err);
    }
    if (status != ST_OK) {
        return status;
    }
    struct version version = closing_version(intent, intent->from, intent->to, current.number + 1);

    /* An earlier `bind` that covers the new name must not overrule the binding that comes along. */
    version.binding.stack = binding_in_force(&safeguards, &pair->from_name, &current).stack;
    version.binding.safeguard = safeguards_find(&safeguards, KIND_BIND, intent->to).by.write_id;
    version.content = version_of(&current).content;
    version.highest_serial = version_of(&current).highest_serial;
    json_auto_t *fields = version_encode(&version);
    return append_version(
        &pair->from, &pair->from_name,
        &(struct journal_draft){.fields = fields, .body = body, .salt = &current.secrets.salt},
        err);
}

/* The state was deleted or renamed elsewhere while only the new name had the intent. The new name
 * gives up what it got, and sends clients to the old one. */
static enum status give_up(struct state_pair *pair, const struct intent *intent, struct error *err)
{
    struct version version = closing_version(intent, intent->to, intent->from, 1);
    enum status status = history_remove(pair->ledger, &pair->to_name, pair->to.head.number,
                                        &version.intent, NULL, err);

    version.highest_serial = version_of(&pair->to.head).highest_serial;
    json_auto_t *fields = version_encode(&version);
    return status == ST_OK ? append_version(&pair->to, &pair->to_name,
                                            &(struct journal_draft){.fields = fields}, err)
                           : status;
}

static enum status take_steps(struct state_pair *pair, const struct intent *intent,
                              struct rename_related related, struct error *err)
{
    SCOPED(history_copy) copy = {.pair = pair, .intent = intent};
    bool is_closed = intents_are_same(version_of(&pair->from.head).intent, *intent);
    struct error ignored;

    if (!is_closed && pair->from.head.damage == NULL &&
        (!entry_has_body(&pair->from.head) ||
         head_check_open(&pair->from.head, &ignored) != ST_OK)) {
        return give_up(pair, intent, err);
    }
    enum status status = history_copy_begin(&copy, err);

    /* The new name comes first, so that it never passes for an empty state once the old one has
     * sent clients there. */
    if (status == ST_OK && !is_closed && pair->to.head.number < pair->from.head.number &&
        !intents_are_same(version_of(&pair->to.head).intent, *intent)) {
        status = history_copy_next_version(&copy, err);
    }
    if (status == ST_OK && !is_closed) {
        status = close_old_name(pair, intent, err);
    }
    if (status == ST_OK) {
        status = history_copy_all(&copy, err);
    }
    if (status == ST_OK) {
        status = related.move(related.self, pair, intent, err);
    }
    if (status == ST_OK) {
        status = history_remove(pair->ledger, &pair->from_name, pair->from.head.number, intent,
                                &copy, err);
    }
    return status == ST_OK ? history_copy_end(&copy, err) : status;
}

enum status rename_finish(struct state_pair *pair, const struct intent *intent,
                          struct rename_related related, struct error *err)
{
    enum status status = take_steps(pair, intent, related, err);

    /* A version got in between, so the locks were lost and another node has taken the work over. */
    if (status == ST_EXISTS) {
        return intent_refuse(intent, err);
    }
    return status == ST_OK
               ? ST_OK
               : error_wrap(err, status,
                            "the rename of %s to %s may be unfinished (run it again to finish it)",
                            intent->from, intent->to);
}

/* The versions keep their numbers, so the new name can have none but copies of the first ones. */
static enum status check_new_name(struct ledger *ledger, const struct rename_request *request,
                                  const struct entry *from, const struct entry *to,
                                  struct error *err)
{
    SCOPED(entry) twin = {0};
    enum status status = intent_check_finished(ledger, to, err);

    if (status != ST_OK || to->number == 0) {
        return status;
    }
    if (head_renamed_to(to) != NULL && to->number <= from->number) {
        status = journal_read(ledger->journals, versions_of(request->change.name).text, to->number,
                              &twin, err);
        if (status != ST_OK || entries_share_original(&twin, to)) {
            return status;
        }
    }
    return error_refuse(err, CAUSE_STATE_EXISTS,
                        entry_has_body(to) && head_renamed_to(to) == NULL
                            ? "%s is a state already, and a rename would replace it. Choose "
                              "another name"
                            : "%s has the history of an earlier state, whose version numbers are "
                              "taken for good. Choose another name",
                        request->to->text);
}

/* A freeze promises that a name stays as it is for clients, which a rename would break. */
static enum status check_safeguards(struct ledger *ledger, const struct name *name,
                                    const char *done, struct error *err)
{
    enum status status = guard_check_unprotected(ledger, name, done, err);

    return status == ST_OK ? guard_check_freeze(ledger, name, NULL, err) : status;
}

static enum status check_rename(struct ledger *ledger, const struct rename_request *request,
                                const struct entry *from, const struct entry *to, struct error *err)
{
    const struct name *name = request->change.name;
    SCOPED(entry) current = {0};
    enum status status = ledger_current(ledger, name, &current, err);

    if (status == ST_OK) {
        status = change_check_expected(&request->change, from, err);
    }
    if (status == ST_OK) {
        status = check_new_name(ledger, request, from, to, err);
    }
    if (status == ST_OK) {
        status = check_safeguards(ledger, name, "renamed", err);
    }
    if (status == ST_OK) {
        status = check_safeguards(ledger, request->to, "the new name of another state", err);
    }
    if (status == ST_OK) {
        status = request->check_related(request->self, err);
    }
    /* Damage that the copy met would leave both names closed. */
    return status == ST_OK && !request->dry_run ? history_check_readable(ledger, name, err)
                                                : status;
}

static enum status preview_rename(struct ledger *ledger, const struct rename_request *request,
                                  const struct entry *from, struct error *err)
{
    SCOPED(entry) to = {0};
    enum status status = journal_head(ledger->journals, versions_of(request->to).text, &to, err);

    return status == ST_OK ? check_rename(ledger, request, from, &to, err) : status;
}

static enum status perform_rename(struct ledger *ledger, const struct rename_request *request,
                                  struct entry *head, struct error *err)
{
    const struct change_request *change = &request->change;
    SCOPED(state_pair) pair = {0};
    char id[RANDOM_ID_SIZE];
    struct intent intent = {.kind = KIND_RENAME,
                            .id = id,
                            .from = change->name->text,
                            .to = request->to->text,
                            .by = authorship_of(&change->actor, change->reason)};
    enum status status =
        state_pair_lock(&pair, ledger, change->name, request->to, &change->actor, KIND_RENAME, err);

    random_id(id);
    if (status == ST_OK) {
        status = check_rename(ledger, request, &pair.from.head, &pair.to.head, err);
    }
    if (status == ST_OK) {
        status = intent_perform(&pair, &intent, err);
    }
    if (status == ST_OK) {
        entry_move(head, &pair.from.head);
    }
    return status;
}

enum status ledger_rename(struct ledger *ledger, const struct rename_request *request,
                          struct entry *head, struct error *err)
{
    const struct name *name = request->change.name;

    if (text_equals(name->text, request->to->text)) {
        return error_set(err, ST_INVALID, "the state is named %s already. Give another name",
                         name->text);
    }
    enum status status = intent_finish(ledger, request->to, err);
    if (status == ST_OK) {
        status = intent_finish(ledger, name, err);
    }
    if (status == ST_OK) {
        status = ledger_head(ledger, name, head, err);
    }
    if (status != ST_OK || text_equals(head_renamed_to(head), request->to->text)) {
        return status;
    }
    return request->dry_run ? preview_rename(ledger, request, head, err)
                            : perform_rename(ledger, request, head, err);
}

enum status ledger_former_names(struct ledger *ledger, const struct name *name,
                                struct strings *names, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(ledger->journals, versions_of(name).text, &head, err);
    SCOPED(journal_iterator) versions =
        journal_forwards(ledger->journals, versions_of(name).text, 1, head.number, err);

    for (const struct entry *entry; (entry = journal_next(&versions)) != NULL;) {
        const char *former = version_of(entry).renamed_from;

        if (former != NULL && !text_equals(former, name->text) && !strings_contain(names, former)) {
            strings_add(names, span_of(former));
        }
        /* Only a state whose first version is a copy, or has come back, was ever elsewhere. */
        if (entry->number == 1 && entry_has_body(entry) && entry_purge_note(entry) == NULL &&
            entry_fields_decode(entry->record).copy_of == NULL && entry_move_stage(entry) == 0) {
            break;
        }
    }
    return status == ST_OK ? versions.status : status;
}
