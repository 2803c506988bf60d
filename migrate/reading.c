#include "migrate/reading.h"

#include "base/text.h"
#include "migrate/state_file.h"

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
    const struct source_state *state = reading->item->state;
    enum status status = source->driver->versions(source->self, state, &reading->versions, err);

    reading->origin = as_recorded(state->origin);
    for (size_t i = 0; i < reading->versions.count; i++) {
        SCOPED_FREE char *id = reading->versions.items[i].id;

        reading->versions.items[i].id = as_recorded(id);
    }
    return status;
}

void reading_release(struct reading *reading)
{
    source_versions_release(&reading->versions);
    free(reading->origin);
}

static enum status load_once(struct reading *reading, const struct source_version *version,
                             struct content *content, struct error *err)
{
    const struct source *source = reading->migration->source;
    SCOPED(buf) bytes = {0};
    enum status status =
        source->driver->read(source->self, reading->item->state, version, &bytes, err);

    if (status != ST_OK) {
        return status == ST_ABSENT ? ST_DAMAGED : status;
    }
    if (migration_is_stopped(reading->migration)) {
        return error_set(err, ST_FAILED, "the run was stopped");
    }
    reading->migration->bytes_done += (int64_t)bytes.len;
    return state_file_parse(&bytes, content, err) == ST_OK ? ST_OK : ST_DAMAGED;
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
