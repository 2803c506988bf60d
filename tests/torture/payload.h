/* The states that clients write. Each names its job, and no two are alike. */
#pragma once

#include "tests/torture/history.h"

/* Uses the event's state, job and serial. */
void payload_make(const struct event *write, int64_t padding, struct buf *out);

/* Sets the event's serial and digests, and gives the job that wrote it. An empty body sets 0. */
int64_t payload_describe(struct span body, struct event *event);
