/* A workspace's variables: a list of {key, category, hcl, sensitive, value}. */
#pragma once

#include "backend/workspaces/records.h"
#include "base/error.h"

/* As variable_decode, and a missing category is "terraform". */
struct variable variable_of_item(const json_t *item);

/* "CATEGORY.KEY", for the caller to free. */
char *variable_full_name(const json_t *item);

/* Merges the items of an edit into `variables`, and adds "CATEGORY.KEY" to the list `changed` for
 * each that differs afterwards.
 * ST_INVALID: the message quotes no value. `variables` is then half changed. */
enum status variables_merge(const json_t *items, bool encrypted, json_t *variables, json_t *changed,
                            struct error *err);

/* Merges one item that is not sensitive, or leaves `variables` alone. */
enum status variables_try(const json_t *item, json_t *variables, struct error *err);

json_t *variables_without_values(const json_t *variables);
