/* What the commands that print one of the API's lists share. */
#pragma once

#include "cli/command.h"
#include "cli/output/table.h"

struct listing {
    const char *key;  /* The reply's array. */
    const char *none; /* Said in place of an empty table. */
    const struct column *columns;
};

/* Reads every page, or what --limit asks for, and prints a table, or JSON with --json. */
enum status listing_print(struct invocation *in, const char *path, const struct listing *listing,
                          struct error *err);

/* The whole of a command that prints its `listing`, from the route that is named as the array is.
 */
enum status listing_run(struct invocation *in, struct error *err);

/* The two halves of listing_print, for a command that has more to say. */
enum status listing_fetch(struct invocation *in, const char *path, const char *key, json_t **reply,
                          struct error *err);
void listing_add(struct invocation *in, const json_t *reply, const struct listing *listing);
