/* Reads the document in which a client uploads a state, from a stream, in constant memory. Of its
 * attributes only `state`, `md5` and `force` count. The others are passed over: beside a state that
 * OpenTofu encrypted, they hold its values in plain text. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

struct envelope_facts {
    bool has_state;
    bool force;
};

/* `take` is given the state's bytes, decoded, as they come. */
struct envelope *envelope_new(void (*take)(void *self, struct span bytes), void *self);
void envelope_free(struct envelope *envelope);

/* Takes the next bytes, cut anywhere. */
void envelope_add(struct envelope *envelope, struct span bytes);

/* Once only. ST_REFUSED: CAUSE_MALFORMED, and the message quotes nothing. */
enum status envelope_finish(struct envelope *envelope, struct envelope_facts *facts,
                            struct error *err);
