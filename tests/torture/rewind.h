/* The fault that puts the store back in time under the running nodes. */
#pragma once

#include "tests/torture/run.h"

/* Removes a state's newest versions from the bucket for a while, and puts them back. False if the
 * state could not be read first. */
bool rewind_store(struct player *player, struct event *event);
