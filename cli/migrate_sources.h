/* The part of `migrate` that depends on the kind of source. */
#pragma once

#include "cli/command.h"
#include "migrate/source.h"

/* The flags that sources take, each followed by a comma. */
#define MIGRATE_SOURCE_FLAGS                                                                       \
    &flag_workspace_key_prefix, &flag_lock_address, &flag_lock_method, &flag_unlock_address,       \
        &flag_unlock_method, &flag_no_lock,

extern const struct flag flag_workspace_key_prefix;
extern const struct flag flag_lock_address;
extern const struct flag flag_lock_method;
extern const struct flag flag_unlock_address;
extern const struct flag flag_unlock_method;
extern const struct flag flag_no_lock;

/* The groups of settings that `migrate` takes. */
#define MIGRATE_GROUPS (FOR_CLIENT | FOR_STORE | FOR_REWRITE)

/* The command's own, defined beside it. */
extern const struct flag flag_force;

/* Sets the members of `options` that come from MIGRATE_SOURCE_FLAGS. */
enum status migrate_read_source_flags(const struct invocation *in, struct source_options *options,
                                      struct error *err);

/* Comes first, while `in->client` is NULL. If this run is a verbatim copy from store to store, does
 * the whole command and sets `handled`. `renames`: a prefix or a mapping was given. */
enum status migrate_copy_verbatim(struct invocation *in, bool renames, bool *handled,
                                  struct error *err);
