#include "cli/migrate_sources.h"

enum status migrate_read_source_flags(const struct invocation *in, struct source_options *options,
                                      struct error *err)
{
    (void)in;
    (void)options;
    (void)err;
    return ST_OK;
}

enum status migrate_copy_verbatim(struct invocation *in, bool renames, bool *handled,
                                  struct error *err)
{
    (void)in;
    (void)renames;
    (void)err;
    *handled = false;
    return ST_OK;
}
