#include "migrate/source.h"

#include "migrate/other_store.h"
#include "migrate/sources/bucket.h"
#include "migrate/sources/exported.h"
#include "migrate/sources/folder.h"
#include "migrate/sources/hcp.h"
#include "migrate/sources/http.h"
#include "migrate/sources/store.h"

/* Ends with NULL. */
static const struct source_driver *const drivers[] = {
    &source_bucket, &source_http, &source_hcp, &source_exported, &source_folder, NULL,
};

static const struct source_driver *find_driver(const char *text,
                                               const struct source_options *options)
{
    const struct source_driver *const *driver = drivers;

    if (other_store_is_at(text, options)) {
        return &source_store;
    }
    while (*driver != NULL && !(*driver)->claims(text)) {
        driver++;
    }
    return *driver;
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
