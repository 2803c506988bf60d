/* Recognizes the files that people mistake for a state. */
#pragma once

#include "backend/tfstate/summary.h"

/* What `text` is, and the next step; or NULL if it is nothing known. `summary` is NULL unless the
 * text reads as a state. */
const char *wrong_file_explain(struct span text, const struct tfstate_summary *summary);
