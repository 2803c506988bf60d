/* Tells what is or was a sensitive variable of a workspace, from the documents of variables in its
 * journal. Each document that this release writes has digests of the values before it. Those of the
 * released program have none, and a deleted workspace has no current document, so this reads back
 * as far as it has to. Safe from any thread. */
#pragma once

#include "backend/journal/journal.h"

struct former_values *former_values_new(struct journals *journals);
void former_values_free(struct former_values *values);

/* As workspaces_secrets. */
enum status former_values_read(struct former_values *values, const char *name, json_t **holder,
                               struct error *err);

/* As workspaces_secrets_revisions. */
enum status former_values_revisions(struct former_values *values, json_t **revisions,
                                    struct error *err);
