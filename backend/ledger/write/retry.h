/* Finding the version in which a client's retry made a refused write current. Such a version says
 * nothing of the refusal, since a write under a lock reads no events. */
#pragma once

#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"
#include "backend/ledger/records/event.h"

/* A state's versions up to `head`, of which each is read at most once. Start with `read` NULL. */
struct version_reader {
    struct ledger *ledger;
    const struct name *name;
    const struct entry *head;
    json_t *read;
};

void version_reader_release(struct version_reader *reader);

/* `version` borrows from the reader, and is blank if it is damaged. */
enum status version_reader_get(struct version_reader *reader, int64_t number,
                               struct version *version, struct error *err);

/* False if the same bytes would be refused again for their serial or lineage. */
bool retry_can_succeed(const struct event *refusal);

/* Gives the first version after number `after` that has reached the serial of `content`, if it also
 * has that very serial and size; else 0. */
enum status retry_find_candidate(struct version_reader *reader, int64_t after,
                                 struct content_facts content, int64_t *number, struct error *err);

/* Whether that candidate has the bytes of refusal `id`. */
enum status retry_confirm(struct version_reader *reader, int64_t id, int64_t number, bool *is_retry,
                          struct error *err);
