/* The retention of the access log: old batches lose their rows, and keep their records. */
#pragma once

#include "backend/journal/journal.h"

/* Finishes earlier prunes, and removes the next few batches that are older than `keep_ms`, unless
 * that is 0. `*pruned_to` becomes the entry up to which all are removed, and `*has_more` whether
 * another call may remove more. */
enum status access_log_expire(struct journals *journals, int64_t keep_ms, int64_t *pruned_to,
                              bool *has_more, struct error *err);
