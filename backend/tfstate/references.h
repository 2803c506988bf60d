/* The other states that a state reads, as its data sources terraform_remote_state and tfe_outputs
 * record them. Nothing here holds a credential: of a data source's config, only the members that
 * say where the other state is are read, and of a URL only the scheme, host and path. */
#pragma once

#include "backend/journal/body.h"
#include "base/codec.h"

#define REFERENCE_TYPE_REMOTE_STATE "terraform_remote_state"
#define REFERENCE_TYPE_TFE_OUTPUTS "tfe_outputs"

/* address   The data source's block, without the keys of instances and modules.
 * via       The data source's backend, or "tfe_outputs".
 * host      The server that it asks, if the state records that.
 * name      The state that it reads, if that server is tfledger. It starts with a slash if the
 *           state does not record the organization.
 * location  The same place as `migrate` writes a source: s3://BUCKET/KEY, hcp://HOST/ORG/NAME, a
 *           URL, or a file's path as it was typed. */
#define STATE_REFERENCE_FIELDS(X)                                                                  \
    X(text, address)                                                                               \
    X(text, via)                                                                                   \
    X(text_or_null, host)                                                                          \
    X(text_or_null, name)                                                                          \
    X(text_or_null, location)
CODEC_DECLARE(state_reference, STATE_REFERENCE_FIELDS)

/* Appends the distinct references to the list `references`. Fails as inventory_read does. */
enum status state_references_read(struct body *body, json_t *references, struct error *err);

bool state_reference_is_to(const struct state_reference *reference, const char *name);

/* Whether it could be to any state, since the client took the address from its environment. */
bool state_reference_is_unknown(const struct state_reference *reference);
