/* Reading a state's versions and events. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

enum {
    LEDGER_PAGE_ROWS = 100,
    LEDGER_PAGE_ROWS_MAX = 1000, /* Where a caller may choose. */
};

/* The newest version, which may be a tombstone or damaged.
 * ST_REFUSED: CAUSE_NO_STATE, if the name has none. */
enum status ledger_head(struct ledger *ledger, const struct name *name, struct entry *head,
                        struct error *err);

/* A version's record, which may be damaged.
 * ST_REFUSED: CAUSE_NO_STATE or CAUSE_NO_VERSION. */
enum status ledger_version(struct ledger *ledger, const struct name *name, int64_t number,
                           struct entry *version, struct error *err);

/* A version with its checked body; `number` 0 is the current one.
 * ST_REFUSED: CAUSE_NO_STATE or CAUSE_NO_VERSION, also for a tombstone; or, for the current one, as
 * from head_check_open. */
enum status ledger_read(struct ledger *ledger, const struct name *name, int64_t number,
                        struct entry *version, struct body **body, struct error *err);

/* The same for a caller who reads every state. It adds nothing to the cache of current versions,
 * where that would push out the states in use. */
enum status ledger_read_once(struct ledger *ledger, const struct name *name, int64_t number,
                             struct entry *version, struct body **body, struct error *err);

/* The current version's record alone. Refused as ledger_read is. */
enum status ledger_current(struct ledger *ledger, const struct name *name, struct entry *version,
                           struct error *err);

/* A kept write; with its checked body, unless `body` is NULL.
 * ST_REFUSED: CAUSE_NO_REFUSAL. */
enum status ledger_refusal(struct ledger *ledger, const struct name *name, int64_t id,
                           struct entry *refusal, struct body **body, struct error *err);

/* The newest event that is a refusal, or the repeat of one.
 * ST_REFUSED: CAUSE_NO_REFUSAL. */
enum status ledger_last_refusal(struct ledger *ledger, const struct name *name, struct entry *event,
                                struct error *err);

enum ledger_rows {
    LEDGER_VERSIONS,
    LEDGER_EVENTS,
    LEDGER_REFUSALS,
};

/* Newest first. Damaged entries are rows too. */
struct entry_page {
    struct entry rows[LEDGER_PAGE_ROWS];
    size_t count;
    int64_t next; /* The `below` of the next page, or 0. */
};

void entry_page_release(struct entry_page *page);

/* The number at which the page below `below` starts. */
int64_t ledger_page_top(const struct entry *head, int64_t below);

/* The rows numbered below `below`; 0 starts at the newest.
 * ST_REFUSED: CAUSE_NO_STATE, for the versions of a name that has none. */
enum status ledger_page(struct ledger *ledger, const struct name *name, enum ledger_rows rows,
                        int64_t below, struct entry_page *page, struct error *err);
