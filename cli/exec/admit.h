/* Asks the server whether it would give the client the lock, before the client has started. */
#pragma once

#include "cli/client/client.h"

/* ST_REFUSED: with the server's cause and its way on. */
enum status admit_check(struct client *client, const struct name *name, struct error *err);

/* Asks on the terminal whether to destroy a protected state. Commands that name the same `turn`
 * file ask one at a time; it may be NULL.
 * ST_REFUSED: the answer is no. Without a terminal, `err` is left as it is. */
enum status admit_confirm_destroy(const struct name *name, const char *turn, struct error *err);
