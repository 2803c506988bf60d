/* What the sender of a request had on screen when they sent it. */
#pragma once

#include "backend/api/exchange.h"
#include "base/revision.h"

/* A digest of the caller's name and grants, which the page sends back in Tfledger-Caller. */
struct revision shown_caller_revision(const struct caller *caller);

/* For an identified request. Checks the header Tfledger-Caller, and puts ?revision= into the actor,
 * for the handler to check where it commits. ST_REFUSED: CAUSE_CALLER_CHANGED. */
enum status shown_read(struct exchange *exchange, struct error *err);
