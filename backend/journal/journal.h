/* Append-only, hash-chained journals over one store. A journal is named by its folder. Safe from
 * any thread, and from any number of nodes. Calls wait out a failing store. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/store/store.h"
#include "base/clock_watch.h"
#include "lockd/locks.h"

/* Borrows `store`, which is not wrapped for retries. */
struct journals *journals_new(struct store *store, const struct clock *clock, int64_t wait_ms);
void journals_free(struct journals *journals);

/* Before any other call. `keys` are borrowed, and may be NULL. With them, bodies are encrypted and
 * every entry gets a MAC; if they require MACs, an entry without a valid one reads as damaged. */
void journals_use_keys(struct journals *journals, const struct keys *keys);

/* Takes up the store's current key, as every write does.
 * ST_REFUSED: CAUSE_KEY_MISSING, so this node cannot write. */
enum status journals_check_key(struct journals *journals, struct error *err);

/* Whether that needs a request. */
bool journals_key_check_is_due(const struct journals *journals);

/* Whether the store has been answering so slowly that overlapping two requests is worth a thread.
 */
bool journals_store_is_far(const struct journals *journals);

/* Before any other call. `locks`, which is borrowed and not wrapped for retries, then remembers
 * each journal's head. `scope` tells this store from every other, also from its copies. */
void journals_use_witness(struct journals *journals, struct locks *locks, const char *scope);

typedef void journal_listener(void *self, const char *journal, const struct entry *previous,
                              const struct entry *entry);

/* Before any other call. `listener` then runs in each journal_append that succeeds. */
void journals_use_listener(struct journals *journals, journal_listener *listener, void *self);

/* The same journals, for a caller that keeps its own deadline: calls try once. Not to be freed. */
struct journals *journals_no_retry(struct journals *journals);

/* The clock that stamps entries. Read it every minute or so, or a jump that has ended is missed. */
struct clock_reading journals_read_clock(struct journals *journals);

/* The same journals, for what must be kept whatever has happened: a rewound journal is reported,
 * and then taken as the store has it. Not to be freed. */
struct journals *journals_even_if_rewound(struct journals *journals);

/* A cache for what was read from journals. It is emptied when entries may have been replaced by
 * others, after a rewind. A projection needs none: it follows the chain of hashes. */
struct cache *journals_cache_new(struct journals *journals, size_t budget_bytes);

/* The pauses with which these journals wait out a failing store. */
struct backoff journals_backoff(const struct journals *journals);

/* The newest entry, confirmed by the store; it may be damaged. Number 0 means that the store is
 * there and holds no such journal.
 * ST_FAILED with CAUSE_REWOUND: the store has lost a later one. See rewind.h. */
enum status journal_head(struct journals *journals, const char *journal, struct entry *head,
                         struct error *err);

/* The newest entry that this node has seen lately, if any, without asking the store. It is good for
 * journal_append, which fails if it is out of date, and for nothing else. */
bool journal_likely_head(struct journals *journals, const char *journal, struct entry *head);

/* Checks a head that the feed vouches for, by its number and record hash. True if the store still
 * has that entry, which then replaces `head`, and neither this node nor the witness knows of
 * another head. After false, which a fault gives too, ask journal_head. */
bool journal_confirm_head(struct journals *journals, const char *journal, struct entry *head);

/* The newest sound entry that this node has seen, however long ago, if it remembers one. */
void journal_last_seen(struct journals *journals, const char *journal, struct entry *head);

/* Whether this node knows that the store has lost entries of it. Makes no request. */
bool journal_is_known_rewound(struct journals *journals, const char *journal);

/* The store itself, wrapped to wait out failures. */
struct store *journals_store(struct journals *journals);

/* Record and seal of an entry at or below a head. Damage, or a missing object, is noted in the
 * entry. */
enum status journal_read(struct journals *journals, const char *journal, int64_t number,
                         struct entry *entry, struct error *err);

/* An entry at or below a head, with its body checked; NULL if it has none. A body whose removal is
 * on record counts as removed, even if the store still has it.
 * ST_DAMAGED, or ST_REFUSED with CAUSE_KEY_MISSING or CAUSE_PURGED: `entry` is filled all the same.
 */
enum status journal_read_whole(struct journals *journals, const char *journal, int64_t number,
                               struct entry *entry, struct body **body, struct error *err);

/* The body of such an entry, as a JSON object. ST_DAMAGED: also if it has none. */
enum status journal_read_document(struct journals *journals, const char *journal, int64_t number,
                                  json_t **document, struct error *err);

/* As journal_read_whole, without the request that looks for such a removal. Only for a state's
 * newest version, which none can cover, and for a caller that has looked itself. */
enum status journal_read_stored(struct journals *journals, const char *journal, int64_t number,
                                struct entry *entry, struct body **body, struct error *err);

/* Commits the entry after `head`, with `fields` in its record. `body` may be NULL. A state's
 * version or event gets the `carried` of `head`, unless `fields` has one or `copy_of`. If `head`
 * has none, it starts anew with {"after": the number of `head`}. ST_EXISTS: another writer was
 * first, or `head` is gone. Ask journal_head again. ST_UNSURE: it may have landed, or may still
 * land. ST_REFUSED: CAUSE_KEY_MISSING, as from journals_check_key; or CAUSE_TOO_LARGE, for the
 * record. */
enum status journal_append(struct journals *journals, const char *journal, const struct entry *head,
                           json_t *fields, const struct body *body, struct entry *appended,
                           struct error *err);

/* journal_head and journal_append each ask the lock service for the journal's witness. A caller
 * that is about to call that service anyway can have this slot filled there, and pass it on. A slot
 * that is NULL or has no answer is asked for as usual. */
struct witness_slot journal_witness_slot(const struct journals *journals, const char *journal);
enum status journal_head_witnessed(struct journals *journals, const char *journal,
                                   const struct witness_slot *witness, struct entry *head,
                                   struct error *err);
enum status journal_append_witnessed(struct journals *journals, const char *journal,
                                     const struct witness_slot *witness, const struct entry *head,
                                     json_t *fields, const struct body *body,
                                     struct entry *appended, struct error *err);

/* As journal_append. */
enum status journal_append_draft(struct journals *journals, const char *journal,
                                 const struct entry *head, const struct journal_draft *draft,
                                 struct entry *appended, struct error *err);

/* Looks at the head and says what is to follow it. The draft's `fields` are freed for the decider,
 * and NULL appends nothing. Any status but ST_OK appends nothing, and ST_EXISTS asks for a newer
 * head. */
typedef enum status journal_decider(void *self, const struct entry *head,
                                    struct journal_draft *draft, struct error *err);

/* Reads the head, decides and appends; and starts again whenever another writer was first. So what
 * is appended directly follows the head that `decide` last saw. `appended` may be NULL, and stays
 * as it is if nothing was appended. Fails as journal_append does, but never with ST_EXISTS. */
enum status journal_update(struct journals *journals, const char *journal, journal_decider *decide,
                           void *self, struct entry *appended, struct error *err);

/* What takes the place of an entry's seal and body. */
struct replacement {
    bool wanted;
    bool mac_only;             /* The seal and the body stay as they are, but for the MAC. */
    struct body *body;         /* The entry's own, from entry_open_body; or NULL, to remove it. */
    const struct sha256 *salt; /* For a body that comes back after a rename; else NULL. */
    json_t *notes;             /* Further members for the seal. May be NULL. */
};

/* Looks at an undamaged record and seal, and the whole object, which it may take over. What it puts
 * into `replacement` is freed for it. Called again unless the replacement is known to have landed,
 * so it must recognise its own work, and then want none. */
typedef enum status journal_replacer(void *self, const struct entry *entry, struct buf *object,
                                     struct replacement *replacement, struct error *err);

/* Replaces the seal and the body of an entry at or below a head, only if the object is unchanged
 * since `decide` saw it. The record stays, and with it the chain.
 * ST_DAMAGED: the object is gone, or its record is damaged. */
enum status journal_replace(struct journals *journals, const char *journal, int64_t number,
                            journal_replacer *decide, void *self, struct error *err);

/* A page of the folders that journals are in. */
enum status journals_list(struct journals *journals, const struct store_query *query,
                          struct store_page *page, struct error *err);

/* Fails unless the store still has its marker, without which "nothing there" means nothing. */
enum status journals_check_marker(struct journals *journals, struct error *err);
