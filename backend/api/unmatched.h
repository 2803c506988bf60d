/* Names that match nothing, which are mostly typing mistakes. An exact name fails with the nearest
 * one that the caller may see. A prefix or a pattern adds a warning, and the request goes on.
 *
 * The dispatcher applies this to every route under /v1. Those that clients use are left alone,
 * since a client's first request is about a state that does not exist yet. */
#pragma once

#include "backend/api/routes.h"
#include "base/suggest.h"

/* For the dispatcher, with what the handler returned. Looks for the mistake behind a 404 or an
 * empty answer, so that a read which finds something costs nothing more. Gives the status to answer
 * with. */
enum status unmatched_check_answer(struct exchange *exchange, enum status status,
                                   struct error *err);

/* For a handler that would record something under any name. Leaves `err` alone unless it fails.
 * ST_REFUSED: CAUSE_NO_STATE, if the name surely has no version, event, run, lock or workspace. */
enum status unmatched_check_state(struct exchange *exchange, const struct name *name,
                                  struct error *err);

/* Warns of each grant pattern that covers no state.
 * ST_INVALID: such a pattern has a comma, and so was meant as several. */
enum status unmatched_check_patterns(struct exchange *exchange, const struct strings *patterns,
                                     struct error *err);

/* Warns if a name that this request has made is near to an older one. */
void unmatched_note_new_name(struct exchange *exchange);

/* Refuses with `err`'s message, which says what matched nothing, and names the nearest match there
 * and in the reply's `nearest`. */
enum status unmatched_refuse(struct exchange *exchange, enum cause cause,
                             const struct suggestion *nearest, const char *next_step,
                             struct error *err);

/* The same for the route's {id}, which none of `rows` has as its `name`. */
enum status unmatched_refuse_id(struct exchange *exchange, const json_t *rows,
                                const char *next_step, struct error *err);
