#include "migrate/sources/table.h"

#include <string.h>

#include "migrate/disk.h"
#include "migrate/export_folder.h"
#include "migrate/other_store.h"
#include "migrate/sources/drivers.h"

static const struct {
    const char *scheme;
    const struct source_driver *driver;
} schemes[] = {
    {"s3://", &source_bucket}, {"http://", &source_http},    {"https://", &source_http},
    {"hcp://", &source_hcp},   {"hcp+http://", &source_hcp},
};

static const struct source_driver *find_driver(const char *text,
                                               const struct source_options *options)
{
    if (other_store_is_at(text, options)) {
        return &source_store;
    }
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (span_starts_with(span_of(text), schemes[i].scheme)) {
            return schemes[i].driver;
        }
    }
    if (text[0] == '\0' || strstr(text, "://") != NULL) {
        return NULL;
    }
    return disk_has_file(text, EXPORT_MANIFEST) ? &source_exported : &source_folder;
}

enum status source_open(struct source *source, const char *text,
                        const struct source_options *options, struct error *err)
{
    const struct source_driver *driver = find_driver(text, options);

    if (driver == NULL) {
        /* It is not quoted, since it may hold a password. */
        return error_set(err, ST_INVALID,
                         "SOURCE must be a folder, s3://BUCKET/PREFIX, the http(s):// address of a "
                         "state, hcp://HOST/ORGANIZATION, or the file:DIR of a store");
    }
    enum status status = driver->open(text, options, &source->self, err);
    source->driver = status == ST_OK ? driver : NULL;
    return status;
}
