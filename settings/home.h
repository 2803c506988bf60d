/* Where things are kept when no setting says. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Adds the path of `leaf` in $XDG_DATA_HOME/tfledger, or else in ~/.local/share/tfledger.
 * ST_INVALID: there is no home. The message offers `flag` in its place. */
enum status home_add_path(struct buf *out, const char *leaf, const char *flag, struct error *err);
