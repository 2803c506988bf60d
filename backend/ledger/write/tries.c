#include "backend/ledger/write/tries.h"

#include "backend/ledger/internal.h"
#include "backend/ledger/read.h"
#include "backend/ledger/records/event.h"
#include "backend/ledger/side.h"
#include "backend/ledger/write/suspicion.h"
#include "backend/tfstate/untracked.h"
#include "base/budget.h"
#include "base/text.h"
#include "base/units.h"

static bool are_alike(const char *a, const char *b)
{
    return span_equals(span_of(a), span_of(b));
}

static bool are_close_in_time(const struct event *earlier, const struct event *later)
{
    int64_t earlier_ms = 0;
    int64_t later_ms = 0;

    return units_parse_time(earlier->by.time, &earlier_ms) &&
           units_parse_time(later->by.time, &later_ms) && later_ms - earlier_ms < SUSPICION_MS;
}

/* How far the serial has risen. Negative also unless both are refused writes of one lineage. */
static int64_t serial_step(const struct event *earlier, const struct event *later)
{
    return earlier->error != NULL && later->error != NULL &&
                   are_alike(earlier->content.lineage, later->content.lineage)
               ? later->content.serial - earlier->content.serial
               : -1;
}

/* A client that holds the lock has read the current version, so only a file can be stale. */
bool try_is_pushed_file(const struct entry *refusal)
{
    struct event event = event_of(refusal);

    return event.lock.id != NULL && cause_named(event.error) == CAUSE_STALE_SERIAL;
}

bool try_may_follow(const struct entry *earlier, const struct entry *later)
{
    struct event a = event_of(earlier);
    struct event b = event_of(later);
    int64_t step = serial_step(&a, &b);

    return step >= 0 && (text_equals(a.lock.id, b.lock.id) ||
                         (step <= 1 && text_equals(a.by.actor, b.by.actor) &&
                          (try_is_pushed_file(later) ||
                           (a.lock.id == NULL && b.lock.id == NULL && are_close_in_time(&a, &b)))));
}

bool try_may_be_file_of(const struct entry *earlier, const struct entry *later)
{
    struct event a = event_of(earlier);
    struct event b = event_of(later);

    return serial_step(&a, &b) == 0 && are_close_in_time(&a, &b);
}

static bool tracks_every_object_of(struct ledger *ledger, const struct name *name, int64_t later,
                                   int64_t earlier)
{
    struct side sides[2] = {{.ref = {true, earlier}}, {.ref = {true, later}}};
    struct error ignored;
    bool tracks_all = false;

    if (sides_load_to_diff(sides, ledger, name, &ignored) == ST_OK) {
        SCOPED(delta) delta = {0};
        SCOPED(untracked) untracked = {0};

        delta_between(&sides[0].inventory, &sides[1].inventory, &delta);
        if (budget_reserve(4 * delta_rows_bytes(&delta), &ignored) == ST_OK) {
            untracked_find(&delta, &untracked);
            tracks_all = untracked.count == 0;
        }
    }
    side_release(&sides[0]);
    side_release(&sides[1]);
    return tracks_all;
}

/* Without a lock, two runs that share a token and a machine have records like those of one run. */
bool try_surely_follows(struct ledger *ledger, const struct name *name, const struct entry *earlier,
                        const struct entry *later)
{
    struct event a = event_of(earlier);
    struct event b = event_of(later);

    if (a.kind != KIND_REFUSAL || !try_may_follow(earlier, later) ||
        !are_alike(a.by.actor, b.by.actor) || !are_alike(a.by.visit, b.by.visit)) {
        return false;
    }
    if (a.lock.id != NULL || b.lock.id != NULL) {
        return text_equals(a.lock.id, b.lock.id);
    }
    return serial_step(&a, &b) == 1 && a.head == b.head && are_alike(a.by.address, b.by.address) &&
           are_alike(a.by.context.job, b.by.context.job) &&
           tracks_every_object_of(ledger, name, later->number, earlier->number);
}

enum status try_is_echo(struct ledger *ledger, const struct name *name, const struct entry *refusal,
                        bool *is_echo, struct error *err)
{
    struct event event = event_of(refusal);
    SCOPED(entry) met = {0};
    SCOPED(entry) kept = {0};
    SCOPED_BODY *body = NULL;

    *is_echo = false;
    if (refusal_id(refusal) == 0 || event.head <= 0 || suspicion_is_fault(refusal)) {
        return ST_OK;
    }
    enum status status =
        journal_read(ledger->journals, versions_of(name).text, event.head, &met, err);
    struct version version = version_of(&met);

    if (status != ST_OK || version.kind != KIND_WRITE ||
        version.content.serial != event.content.serial ||
        version.content.size != event.content.size) {
        return status;
    }
    status = ledger_refusal(ledger, name, refusal_id(refusal), &kept, &body, err);
    *is_echo = status == ST_OK && entry_matches(&met, body);
    return status == ST_DAMAGED || (status == ST_REFUSED && err->cause == CAUSE_PURGED) ? ST_OK
                                                                                        : status;
}
