/* The record of a version. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/records/carried.h"
#include "backend/ledger/records/intent.h"
#include "backend/ledger/records/lock.h"
#include "backend/ledger/records/move.h"

/* What a version or a refusal says of its content. A delete has none of it. */
#define CONTENT_FACTS_FIELDS(X)                                                                    \
    X(number_or_none, serial)                                                                      \
    X(text_or_null, lineage)                                                                       \
    X(number_or_none, size)                                                                        \
    X(number_or_none, resources)                                                                   \
    X(text_or_null, client_version)                                                                \
    X(flag, encrypted)
CODEC_DECLARE(content_facts, CONTENT_FACTS_FIELDS)

/* Where an imported version was before. */
#define IMPORT_ORIGIN_FIELDS(X)                                                                    \
    X(text_or_null, source)                                                                        \
    X(text_or_null, id)                                                                            \
    X(text_or_null, actor)                                                                         \
    X(context, context)
CODEC_DECLARE(import_origin, IMPORT_ORIGIN_FIELDS)

/* The stack that the state belongs to, and the ID of the last `bind` that this has taken in. See
 * guard/binding.h. */
#define BINDING_FIELDS(X) X(text_or_null, stack) X(text_or_null, safeguard)
CODEC_DECLARE(binding, BINDING_FIELDS)

#define VERSION_FIELDS(X)                                                                          \
    X(kind, kind)                                                                                  \
    X(authorship_inline, by)                                                                       \
    X(content_facts_inline, content)                                                               \
    X(number_or_none, highest_serial)                                                              \
    X(binding, binding)                                                                            \
    X(lock_stamp, lock)                                                                            \
    X(text_or_null, run)                                                                           \
    X(number_or_zero, from_version)                                                                \
    X(json, decides)                                                                               \
    X(decided_set, carried)                                                                        \
    X(number_or_zero, from_refusal)                                                                \
    X(number_or_zero, reverts)                                                                     \
    X(text_or_null, resource)                                                                      \
    X(text_or_null, renamed_from)                                                                  \
    X(text_or_null, renamed_to)                                                                    \
    X(move, move)                                                                                  \
    X(intent, intent)                                                                              \
    X(import_origin, origin)                                                                       \
    X(text_or_null, imported_at)                                                                   \
    X(number_or_zero, clock_behind_ms)                                                             \
    X(flag, importing)                                                                             \
    X(flag, forced)
CODEC_DECLARE(version, VERSION_FIELDS)

/* Blank for a damaged entry, and for the head of an empty journal. */
struct version version_of(const struct entry *entry);

/* The next three take the record of a version or of an event. */

/* The context in which it was first written, which for an import is at its source. */
struct context record_context(const json_t *record);
/* The same as the protocol's Context, a new object; or NULL. */
json_t *record_describe_context(const json_t *record);
bool record_is_destroy(const json_t *record);

/* Blank but for these. `reason` may be NULL. */
struct version version_start(enum kind kind, const struct actor *actor, const char *reason);

/* Whether it adopts or merges a refusal. A restore takes only a part, and so decides nothing. */
bool version_decides_refusal(const struct version *version);

/* The name that the state has now, if this head was left behind by a rename; else NULL. */
const char *head_renamed_to(const struct entry *head);

/* Whether clients may use the state with this head.
 * ST_REFUSED: CAUSE_RENAMED; CAUSE_UNFINISHED, in a change to two states; CAUSE_IMPORTING. */
enum status head_check_open(const struct entry *head, struct error *err);

/* When an entry came into this store, which for an import is later than its `time`. These rise with
 * the entries' numbers. False, and `time_ms` untouched, if the record does not say. */
bool import_arrival(const struct entry *entry, int64_t *time_ms);
