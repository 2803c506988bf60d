#include "migrate/reading.h"

#include "base/text.h"
#include "migrate/saved.h"

enum {
    READ_TRIES = 3,
    READ_PAUSE_MS = 500
};

static char *as_recorded(const char *text)
{
    struct buf valid = {0};

    text_add_valid(&valid, span_of(text));
    return buf_detach(&valid);
}

enum status reading_begin(struct reading *reading, struct error *err)
{
    const struct source *source = reading->migration->source;

    reading->visit.state = reading->item->state;
    reading->origin = as_recorded(reading->item->state->origin);

    enum status status = source->driver->begin == NULL
                             ? ST_OK
                             : source->driver->begin(source->self, &reading->visit, err);
    reading->begun = status == ST_OK;
    if (status == ST_OK) {
        status = source->driver->versions(source->self, &reading->visit, &reading->versions, err);
    }
    for (size_t i = 0; i < reading->versions.count; i++) {
        SCOPED_FREE char *id = reading->versions.items[i].id;

        reading->versions.items[i].id = as_recorded(id);
    }
    return status;
}

enum status reading_end(struct reading *reading, struct error *err)
{
    const struct source *source = reading->migration->source;
    enum status status = reading->begun && source->driver->end != NULL
                             ? source->driver->end(source->self, &reading->visit, err)
                             : ST_OK;

    source_versions_release(&reading->versions);
    free(reading->origin);
    *reading = (struct reading){0};
    return status;
}

struct download {
    struct migration *migration;
    struct saved *saved;
    bool is_bad;
};

static enum status take_piece(void *self, struct span bytes, struct error *err)
{
    struct download *download = self;

    if (migration_is_stopped(download->migration)) {
        return error_set(err, ST_FAILED, "the run was stopped");
    }
    download->migration->bytes_done += (int64_t)bytes.len;
    download->is_bad = saved_add(download->saved, bytes, err) != ST_OK;
    return download->is_bad ? ST_DAMAGED : ST_OK;
}

static enum status load_once(struct reading *reading, const struct source_version *version,
                             struct content *content, struct error *err)
{
    const struct source *source = reading->migration->source;
    struct download download = {reading->migration, saved_new(), false};
    enum status status =
        source->driver->read(source->self, &reading->visit, version, take_piece, &download, err);

    if (status == ST_OK || download.is_bad) {
        status = saved_finish(download.saved, content, err) == ST_OK ? ST_OK : ST_DAMAGED;
    }
    saved_free(download.saved);
    return status == ST_ABSENT ? ST_DAMAGED : status;
}

enum status reading_load(struct reading *reading, const struct source_version *version,
                         struct content *content, struct error *err)
{
    enum status status = version->deleted ? ST_OK : load_once(reading, version, content, err);

    for (int tries = 1; status == ST_UNAVAILABLE && tries < READ_TRIES &&
                        !migration_is_stopped(reading->migration);
         tries++) {
        clock_sleep_ms(reading->migration->clock, READ_PAUSE_MS);
        status = load_once(reading, version, content, err);
    }
    return status == ST_OK ? ST_OK
                           : error_wrap(err, status, "%s",
                                        version->label != NULL ? version->label : version->id);
}

void reading_skip(struct reading *reading, const struct error *why)
{
    if (!strings_contain(&reading->item->skipped, why->message)) {
        strings_add(&reading->item->skipped, span_of(why->message));
    }
}
