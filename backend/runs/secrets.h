/* The secrets of a run. None is stored: those of its logs come from a key in the body of its first
 * entry, and a job's token from the claim, which only its agent knows. */
#pragma once

#include "backend/runs/internal.h"

/* Adds the token of a job. */
void secrets_add_token(struct buf *out, const char *job_id, const char *claim);

/* For a run_verifier. `self` is the engine. */
enum status secrets_verify_token(void *self, struct span token, struct caller *caller,
                                 struct error *err);
