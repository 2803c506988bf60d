/* The refusals that wait for a decision. Each event carries their set, and each version what was
 * adopted or merged since, so a decision is one entry and no crash can leave it half made. */
#pragma once

#include "backend/ledger/write/retry.h"

/* Gives the encoded waiting_set, for json_decref, as of event `newest` and the version `head`. It
 * usually needs no request. After a gap in what the records carry, it goes on from the last
 * complete set. Only if no recent event has one does it read every event. */
enum status waiting_load(struct ledger *ledger, const struct name *name, const struct entry *newest,
                         const struct entry *head, json_t **set, struct error *err);

/* The same for a write, which must not wait for every event to be read. NULL in that case, and if
 * the store fails. */
json_t *waiting_load_quickly(struct ledger *ledger, const struct name *name,
                             const struct entry *newest, const struct entry *head);

/* These two change such a set. `refusal` was judged against `head`. */
void waiting_add(json_t *set, int64_t id, const struct event *refusal, const struct entry *head);
void waiting_remove(json_t *set, const json_t *ranges);

/* What event `number` is to carry, borrowing from `set`. That is NULL if it is not known. */
struct waiting_set waiting_to_carry(const json_t *set, int64_t number);

/* `head` is the state's newest version, or blank. With no events, it costs one request. */
enum status ledger_count_waiting(struct ledger *ledger, const struct name *name,
                                 const struct entry *head, int64_t *count, struct error *err);
