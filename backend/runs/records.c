#include <inttypes.h>

#include "backend/journal/label.h"
#include "backend/runs/internal.h"
#include "base/cache.h"

enum status records_read(struct runs *runs, const char *journal, int64_t number, json_t **record,
                         struct error *err)
{
    SCOPED_FREE char *key = entry_key(journal, number);
    SCOPED(buf) text = {0};
    SCOPED(entry) entry = {0};

    if (cache_get(runs->records, key, &text)) {
        *record = doc_parse(buf_span(&text));
        return ST_OK;
    }
    enum status status = journal_read(runs->journals, journal, number, &entry, err);
    if (status != ST_OK) {
        return status;
    }
    if (entry.record == NULL) {
        return error_set(err, ST_DAMAGED,
                         "%s. Restore the object that `tfledger verify` names from a backup",
                         entry.damage);
    }
    doc_dump(entry.record, &text);
    cache_put(runs->records, key, buf_span(&text));
    *record = json_incref(entry.record);
    return ST_OK;
}

enum status records_count(struct runs *runs, struct journal_name journal, int64_t *count,
                          struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(runs->journals, journal.text, &head, err);

    *count = head.number;
    return status;
}

int64_t records_time_ms(const json_t *record)
{
    return field_get_timestamp(record, "time");
}

enum status records_search(struct runs *runs, struct record_search search, int64_t *found,
                           struct error *err)
{
    /* Most searches end near the top. */
    for (int64_t stride = 1; search.first < search.last; stride *= 2) {
        int64_t middle = search.first + (search.last - search.first) / 2;
        int64_t at = search.last - stride > middle ? search.last - stride : middle;
        json_auto_t *record = NULL;
        enum status status = records_read(runs, search.journal, at, &record, err);

        if (status != ST_OK) {
            return status;
        }
        if (search.test(record, search.self)) {
            search.last = at;
        } else {
            search.first = at + 1;
        }
        stride = stride > ENTRY_NUMBER_MAX ? ENTRY_NUMBER_MAX : stride;
    }
    *found = search.last;
    return ST_OK;
}

enum status records_read_body(struct runs *runs, const char *journal, int64_t number,
                              struct body **body, struct error *err)
{
    SCOPED(entry) entry = {0};
    enum status status = journal_read_whole(runs->journals, journal, number, &entry, body, err);

    if (status == ST_OK && *body == NULL) {
        return error_set(err, ST_DAMAGED, "%s has no body. Run `tfledger verify`",
                         entry_label(journal, number).text);
    }
    return status;
}

struct body *body_of_document(const json_t *document)
{
    SCOPED(buf) text = {0};

    doc_dump(document, &text);
    return body_of_bytes(buf_span(&text));
}

struct number_key number_key(int64_t number)
{
    struct number_key key;

    snprintf(key.text, sizeof(key.text), "%" PRId64, number);
    return key;
}
