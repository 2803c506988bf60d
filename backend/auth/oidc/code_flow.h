/* Signs a person in through a provider: the code flow, with PKCE. A node keeps nothing between the
 * two steps. The browser does: a random secret, from which state, nonce and verifier follow. Safe
 * from any thread. */
#pragma once

#include "backend/auth/oidc/oidc.h"

enum {
    CODE_FLOW_MS = 10 * 60 * 1000
};

struct code_flow {
    const char *issuer;       /* The NAME of its section. */
    const char *redirect_url; /* Where the provider sends the browser back to. */
};

/* Adds the provider's address to `location`, and to `memo` what the browser is to keep. `note` is
 * carried along in that. ST_INVALID: no such issuer signs people in. */
enum status code_flow_start(struct oidc *oidc, const struct code_flow *flow, const char *note,
                            struct buf *location, struct buf *memo, struct error *err);

/* Adds the note of a memo, which may be NULL, also if its flow has expired. */
void code_flow_add_note(const char *memo, struct buf *note);

/* Whether `state` is that of the flow which this browser started lately. `memo` and `state` may be
 * NULL. */
bool code_flow_is_current(const struct oidc *oidc, const struct code_flow *flow, const char *memo,
                          const char *state);

/* After that, trades the code for an ID token, and fills a zeroed `caller`, which is to be released
 * in any case. ST_REFUSED: CAUSE_UNAUTHENTICATED; CAUSE_FORBIDDEN if no rule grants anything. */
enum status code_flow_finish(struct oidc *oidc, const struct code_flow *flow, const char *memo,
                             const char *code, struct caller *caller, struct error *err);
