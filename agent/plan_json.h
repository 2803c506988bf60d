/* What `show -json` says of a plan. */
#pragma once

#include "base/doc.h"

/* NULL unless it is an object. Unlike doc_parse, it takes every string and number that a plan can
 * hold. */
json_t *plan_json_parse(struct span text);

/* {add, change, destroy, import}, counted as the client's own last line counts them. */
json_t *plan_json_summary(const json_t *plan);

/* Puts a stand-in of the same type wherever the value of one of a job's sensitive `variables`
 * appears, in the plan and in `text`, which it was parsed from. Keys and addresses stay. */
void plan_json_hide_variables(json_t *plan, const json_t *variables, struct buf *text);

/* Adds what a client needs to print the plan, given `providers schema -json`: no variables,
 * configuration or state, and a stand-in for each value that is marked sensitive or has one of
 * `secrets` in it. Changes the plan and the schemas. */
void plan_json_add_redacted(json_t *plan, json_t *schemas, const struct strings *secrets,
                            struct buf *out);
