#include "migrate/source.h"

#include "migrate/sources/bucket.h"
#include "migrate/sources/folder.h"
#include "migrate/sources/hcp.h"
#include "migrate/sources/http.h"

/* Ends with NULL. */
static const struct source_driver *const drivers[] = {
    &source_bucket, &source_http, &source_hcp, &source_folder, NULL,
};

enum status source_open(struct source *source, const char *text,
                        const struct source_options *options, struct error *err)
{
    for (const struct source_driver *const *driver = drivers; *driver != NULL; driver++) {
        if ((*driver)->claims(text)) {
            enum status status = (*driver)->open(text, options, &source->self, err);

            source->driver = status == ST_OK ? *driver : NULL;
            return status;
        }
    }
    /* It is not quoted, since it may hold a password. */
    return error_set(err, ST_INVALID,
                     "SOURCE is of no known kind; `tfledger migrate --help` lists them");
}
