/* A revision names an object as somebody saw it. A request that passes one back is carried out only
 * if the object still has it. */
#pragma once

#include "base/doc.h"
#include "base/error.h"

struct revision {
    char text[17];
};

/* A digest of `content`, which is the same on every node. NULL, for an object that does not exist,
 * gives "none". */
struct revision revision_of(const json_t *content);

/* Passes if `seen` is NULL. `what` names the object, as in "the workspace".
 * ST_REFUSED: CAUSE_CHANGED. */
enum status revision_check(const char *seen, struct revision current, const char *what,
                           struct error *err);
