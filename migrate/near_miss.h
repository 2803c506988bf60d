/* Names the files that people take for a state. */
#pragma once

#include "backend/journal/body.h"
#include "backend/tfstate/summary.h"

/* What `text` is, and the next step; or NULL if it is nothing known. `summary` is NULL unless the
 * text reads as a state. */
const char *near_miss(struct body *text, const struct tfstate_summary *summary);
