#include "backend/ledger/recover/past_moves.h"

#include <inttypes.h>
#include <sys/param.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/records/event.h"
#include "backend/tfstate/address.h"

/* What taking back only this state's half would do. To free. */
static char *describe_half_undone(const struct name *name, const struct entry *version)
{
    struct move move = version_of(version).move;
    SCOPED_FREE char *command = move_undo_command(&move, name->text);

    return mem_printf("version %" PRId64 " moved %s %s %s, so taking that back only here leaves it "
                      "in %s. To move it back, run: %s",
                      version->number, move.address, move.to != NULL ? "to" : "here from",
                      move_other_state(&move), move.to != NULL ? "both states" : "neither state",
                      command);
}

enum status past_move_check(const struct name *name, const struct entry *version, struct error *err)
{
    if (version_of(version).kind != KIND_MOVE) {
        return ST_OK;
    }
    SCOPED_FREE char *text = describe_half_undone(name, version);
    return error_refuse(err, CAUSE_NOT_RESTORABLE, "%s", text);
}

/* Whether `has` holds something at the address that `lacks` does not. */
static bool has_more_at(const struct address *address, const struct inventory *has,
                        const struct inventory *lacks)
{
    for (size_t i = 0; i < has->count; i++) {
        if (address_covers(address, has->items[i].address) &&
            inventory_find(lacks, has->items[i].address) == NULL) {
            return true;
        }
    }
    return false;
}

static bool is_taken_back(const struct going_back *change, struct move move)
{
    const struct inventory *head = &change->head->inventory;
    SCOPED(address) address = {0};
    struct error ignored;

    return address_parse(move.address, &address, &ignored) == ST_OK &&
           (move.to != NULL ? has_more_at(&address, change->result, head)
                            : has_more_at(&address, head, change->result));
}

/* The newest version that the source is known to have seen. */
static int64_t last_seen_by(const struct side *source)
{
    if (!source->ref.is_refusal) {
        return source->ref.number;
    }
    struct event refusal = event_of(&source->entry);

    /* A write is often refused for the very move that it has missed, which has two versions. */
    return refusal.read_version != 0 ? refusal.read_version : MAX(refusal.head - 2, 0);
}

enum status past_moves_warn(struct ledger *ledger, const struct going_back *change,
                            struct strings *warnings, struct error *err)
{
    SCOPED(journal_iterator) later =
        journal_backwards(ledger->journals, versions_of(change->name).text,
                          change->head->ref.number, last_seen_by(change->source) + 1, err);

    for (const struct entry *entry; (entry = journal_next(&later)) != NULL;) {
        if (version_of(entry).kind == KIND_MOVE && is_taken_back(change, version_of(entry).move)) {
            SCOPED_FREE char *text = describe_half_undone(change->name, entry);
            SCOPED_FREE char *shown = secrets_hide_keys(change->secrets, text);

            strings_add(warnings, span_of(shown));
        }
    }
    return later.status;
}
