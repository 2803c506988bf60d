/* `migrate --store`, which copies one tfledger store into another, byte for byte. */
#pragma once

#include "cli/command.h"

/* Does the whole command. `renames` says that a prefix, a mapping or --only was given. */
enum status migrate_copy_store(struct invocation *in, bool renames, struct error *err);
