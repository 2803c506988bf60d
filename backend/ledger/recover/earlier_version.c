#include "backend/ledger/recover/earlier_version.h"

#include "backend/journal/iterator.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/read.h"
#include "backend/ledger/records/version.h"
#include "backend/ledger/recover/import.h"
#include "backend/ledger/recover/past_moves.h"
#include "base/moment.h"
#include "base/text.h"
#include "base/units.h"

void earlier_version_release(struct earlier_version *found)
{
    entry_release(&found->version);
}

/* The newest version up to `number` whose record can be read; zeroed if there is none. */
static enum status read_sound(struct ledger *ledger, const struct name *name, int64_t number,
                              struct entry *version, struct error *err)
{
    int64_t floor = number - DAMAGED_RUN_MAX;

    for (entry_release(version); number > 0; number--) {
        if (number == floor) {
            return error_set(err, ST_DAMAGED,
                             "%d versions in a row cannot be read. Run: tfledger verify %s",
                             DAMAGED_RUN_MAX, name_as_word(name).text);
        }
        enum status status =
            journal_read(ledger->journals, versions_of(name).text, number, version, err);

        if (status != ST_OK || version->damage == NULL) {
            return status;
        }
        entry_release(version);
    }
    return ST_OK;
}

static enum status check_found(const struct earlier_version *found, const struct name *name,
                               const char *when, struct error *err)
{
    if (found->version.number == 0 || kind_of(found->version.record) == KIND_DELETE) {
        return error_refuse(
            err, CAUSE_NO_VERSION,
            "%s had no content %s, so there is none to go back to. Choose a version "
            "from `tfledger history %s`, or empty it with `tfledger delete`",
            name->text, when, name_as_word(name).text);
    }
    return ST_OK;
}

/* The versions after `last` came later than the time. Those that carry on the history of one source
 * were current there before, and their original times may be in any order. */
static enum status look_among_imports(struct ledger *ledger, const struct name *name, int64_t last,
                                      struct earlier_version *found, struct error *err)
{
    const char *known = version_of(&found->version).origin.source;
    SCOPED_FREE char *source = mem_strdup(known);
    SCOPED(journal_iterator) later =
        journal_forwards(ledger->journals, versions_of(name).text, last + 1, found->head, err);

    if (source == NULL && found->version.number != 0) {
        return ST_OK;
    }
    for (struct entry *entry; (entry = journal_next(&later)) != NULL;) {
        struct version version = version_of(entry);
        int64_t written_ms = 0;

        if (entry->damage != NULL) {
            found->uncertain = true;
            continue;
        }
        source = source != NULL ? source : mem_strdup(version.origin.source);
        if (!text_equals(source, version.origin.source)) {
            break;
        }
        if (units_parse_time(version.by.time, &written_ms) && written_ms <= found->at_ms) {
            entry_move(&found->version, entry);
            found->uncertain = false;
        }
    }
    return later.status;
}

static enum status find_at(struct ledger *ledger, const struct name *name, int64_t time_ms,
                           struct earlier_version *found, struct error *err)
{
    SCOPED(entry) probe = {0};
    SCOPED_FREE char *when = mem_printf("at %s", units_time(time_ms).text);
    enum status status = ledger_head(ledger, name, &probe, err);
    int64_t low = 0;

    found->head = probe.number;
    for (int64_t high = found->head; status == ST_OK && low < high;) {
        int64_t middle = high - (high - low) / 2;
        int64_t came_ms = INT64_MIN;

        status = read_sound(ledger, name, middle, &probe, err);
        import_arrival(&probe, &came_ms);
        if (came_ms <= time_ms) {
            low = middle;
            entry_move(&found->version, &probe);
        } else {
            high = middle - 1;
        }
    }
    found->uncertain = found->version.number != low;
    if (status == ST_OK) {
        status = look_among_imports(ledger, name, low, found, err);
    }
    return status == ST_OK ? check_found(found, name, when, err) : status;
}

enum status ledger_version_at(struct ledger *ledger, const struct name *name, const char *moment,
                              struct earlier_version *found, struct error *err)
{
    enum status status = moment_parse(moment, "the time", MOMENT_END,
                                      clock_wall_ms(ledger->options.clock), &found->at_ms, err);

    return status == ST_OK ? find_at(ledger, name, found->at_ms, found, err) : status;
}

/* The server's own changes share an ID under a hold, but each is an operation of its own. Only a
 * move has two versions. */
bool versions_share_operation(const struct entry *a, const struct entry *b)
{
    struct version first = version_of(a);
    struct version second = version_of(b);

    if (first.kind == KIND_MOVE_BEGIN || second.kind == KIND_MOVE_BEGIN) {
        return text_equals(first.move.id, second.move.id);
    }
    return first.kind == KIND_WRITE && second.kind == KIND_WRITE &&
           text_equals(first.lock.id, second.lock.id);
}

enum status ledger_before_operation(struct ledger *ledger, const struct name *name,
                                    const struct entry *last, struct earlier_version *found,
                                    struct error *err)
{
    enum status status = ST_OK;
    int64_t first = last->number;

    while ((status = read_sound(ledger, name, first - 1, &found->version, err)) == ST_OK &&
           versions_share_operation(&found->version, last)) {
        first = found->version.number;
    }
    found->uncertain = last->damage != NULL || found->version.number != first - 1;
    return status;
}

enum status ledger_version_to_undo(struct ledger *ledger, const struct name *name,
                                   struct earlier_version *found, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = ledger_head(ledger, name, &head, err);

    found->head = head.number;
    if (status == ST_OK) {
        status = past_move_check(name, &head, err);
    }
    if (status == ST_OK) {
        status = ledger_before_operation(ledger, name, &head, found, err);
    }
    return status == ST_OK ? check_found(found, name, "before its last change", err) : status;
}
