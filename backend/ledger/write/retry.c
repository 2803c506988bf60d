#include "backend/ledger/write/retry.h"

#include <inttypes.h>
#include <sys/param.h>

#include "backend/ledger/internal.h"
#include "base/text.h"

void version_reader_release(struct version_reader *reader)
{
    json_decref(reader->read);
}

enum status version_reader_get(struct version_reader *reader, int64_t number,
                               struct version *version, struct error *err)
{
    SCOPED_FREE char *key = mem_printf("%" PRId64, number);
    SCOPED(entry) entry = {0};
    enum status status = ST_OK;

    if (number == reader->head->number) {
        *version = version_of(reader->head);
        return ST_OK;
    }
    reader->read = reader->read != NULL ? reader->read : json_object();
    if (json_object_get(reader->read, key) == NULL) {
        status = journal_read(reader->ledger->journals, versions_of(reader->name).text, number,
                              &entry, err);
        json_object_set(reader->read, key, entry.record != NULL ? entry.record : json_null());
    }
    *version = version_decode(json_object_get(reader->read, key));
    return status;
}

bool retry_can_succeed(const struct event *refusal)
{
    enum cause cause = cause_named(refusal->error != NULL ? refusal->error : "");

    return cause != CAUSE_STALE_SERIAL && cause != CAUSE_LINEAGE_MISMATCH;
}

/* `highest_serial` never falls, so the range is halved. The usual answer is near its start, so the
 * first steps are short. */
enum status retry_find_candidate(struct version_reader *reader, int64_t after,
                                 struct content_facts content, int64_t *number, struct error *err)
{
    struct version reached = version_of(reader->head);
    int64_t low = after;
    int64_t high = reader->head->number;

    *number = 0;
    if (low >= high || (reached.json != NULL && reached.highest_serial < content.serial)) {
        return ST_OK;
    }
    for (int64_t step = 1; low + 1 < high; step = MIN(2 * step, high - low)) {
        int64_t next = MIN(low + step, (low + high) / 2);
        struct version version;
        enum status status = version_reader_get(reader, next, &version, err);

        if (status != ST_OK) {
            return status;
        }
        if (version.highest_serial >= content.serial && version.kind != KIND_DELETE) {
            high = next;
            reached = version;
        } else {
            low = next;
        }
    }
    if (reached.content.serial == content.serial && reached.content.size == content.size) {
        *number = high;
    }
    return ST_OK;
}

enum status retry_confirm(struct version_reader *reader, int64_t id, int64_t number, bool *is_retry,
                          struct error *err)
{
    struct journals *journals = reader->ledger->journals;
    SCOPED(entry) version = {0};
    SCOPED(entry) refusal = {0};
    SCOPED_BODY *kept = NULL;
    enum status status =
        journal_read(journals, versions_of(reader->name).text, number, &version, err);

    if (status == ST_OK) {
        status =
            journal_read_whole(journals, events_of(reader->name).text, id, &refusal, &kept, err);
    }
    /* Bytes that were purged or pruned cannot be compared, which must not reopen the refusal. */
    if (entry_purge_note(&version) != NULL || entry_purge_note(&refusal) != NULL) {
        *is_retry = text_equals(version_of(&version).by.actor, event_of(&refusal).by.actor);
        return ST_OK;
    }
    *is_retry = kept != NULL && entry_matches(&version, kept);
    return status == ST_DAMAGED || status == ST_REFUSED ? ST_OK : status;
}
