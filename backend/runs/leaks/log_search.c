#include "backend/runs/leaks/log_search.h"

#include <inttypes.h>

#include "backend/journal/iterator.h"
#include "backend/runs/leaks/inspect.h"
#include "backend/runs/run.h"

enum {
    /* What escapes and indentation can make of one byte of a secret. */
    STORED_BYTES_PER_BYTE = 64
};

void log_search_release(struct log_search *search)
{
    for (size_t i = 0; i < LOG_SEARCH_STREAMS; i++) {
        text_finder_free(search->streams[i].finder);
    }
}

/* How far the log that this entry belongs to has come with it. */
static struct log_position position_of(const struct entry *entry)
{
    struct log_record record = log_record_decode(entry->record);
    SCOPED_FREE char *job = mem_printf("%" PRId64 "-%s", record.run, record.phase);

    return log_position_decode(json_object_get(record.jobs, job));
}

/* Lists the pieces before `piece` in which a secret could begin that ends in it, oldest first. */
static enum status list_earlier_pieces(const struct log_search *search, const struct entry *piece,
                                       json_t *numbers, struct error *err)
{
    int64_t first = position_of(piece).first;
    int64_t wanted = (int64_t)search->secret.len * STORED_BYTES_PER_BYTE;
    SCOPED(journal_iterator) entries =
        journal_backwards(search->journals, search->journal, piece->number - 1,
                          first > 0 ? first : piece->number, err);

    entries.batch_size = 4;
    for (const struct entry *entry; wanted > 0 && (entry = journal_next(&entries)) != NULL;) {
        if (entry_has_body(entry) && position_of(entry).first == first) {
            json_array_insert_new(numbers, 0, json_integer(entry->number));
            wanted -= entry_fields_decode(entry->record).size;
        }
    }
    return entries.status;
}

/* A piece that cannot be read is reported when the search comes to it, and is passed over here. */
static enum status add_earlier_pieces(const struct log_search *search, const struct entry *piece,
                                      struct text_finder *finder, struct error *err)
{
    json_auto_t *numbers = json_array();
    enum status status = list_earlier_pieces(search, piece, numbers, err);

    for (size_t i = 0; status == ST_OK && i < json_array_size(numbers); i++) {
        SCOPED(entry) earlier = {0};
        SCOPED_BODY *body = NULL;

        status = journal_read_stored(search->journals, search->journal,
                                     json_integer_value(json_array_get(numbers, i)), &earlier,
                                     &body, err);
        if (status == ST_OK && body != NULL) {
            inspect_plain(finder, body);
        }
        status = status == ST_DAMAGED || status == ST_REFUSED ? ST_OK : status;
    }
    return status;
}

enum status log_search_add(struct log_search *search, const struct entry *piece, struct body *body,
                           bool *found, struct error *err)
{
    int64_t first = position_of(piece).first;
    struct log_stream *stream = NULL;
    enum status status = ST_OK;

    for (size_t i = 0; i < LOG_SEARCH_STREAMS; i++) {
        if (search->streams[i].finder != NULL && search->streams[i].first == first) {
            stream = &search->streams[i];
        }
    }
    if (stream == NULL) {
        stream = &search->streams[search->opened++ % LOG_SEARCH_STREAMS];
        text_finder_free(stream->finder);
        *stream = (struct log_stream){first, text_finder_new(search->secret)};
        status = add_earlier_pieces(search, piece, stream->finder, err);
    }
    inspect_plain(stream->finder, body);
    *found = text_finder_has_found(stream->finder);
    if (*found) {
        text_finder_reset(stream->finder);
    }
    return status;
}
