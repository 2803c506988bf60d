/* Small states for tests, written with ' in the place of ". */
#pragma once

#include "backend/insight/diff.h"
#include "backend/ledger/side.h"
#include "tests/support/site.h"

#define STATE_OF(serial, resources)                                                                \
    "{'version':4,'serial':" #serial ",'lineage':'a','resources':[" resources "]}"
#define RESOURCE(name, instances)                                                                  \
    "{'mode':'managed','type':'t','name':'" name "','provider':'p','instances':[" instances "]}"
#define WITH_ID(id) "{'attributes':{'id':'" id "'}}"
#define KEYED(key, id) "{'index_key':" key ",'attributes':{'id':'" id "'}}"

/* To free. */
char *states_json(const char *text);

/* site_call with such a body. */
unsigned states_call(struct site *site, const char *method, const char *target, const char *text);

/* Gives the side these bytes as its body, and splits it. */
enum status states_split(struct span json, struct side *side, struct error *err);

/* What diff_write gives, parsed. */
json_t *states_diff(const struct side *before, const struct side *after, enum diff_show show);

/* Adds a state with one resource of that name, which has `count` instances with these attributes.
 */
void states_add_counted(struct buf *out, int serial, const char *name, size_t count,
                        const char *attributes);
