/* A workspace's runs, as its journal of transitions tells them. Each entry holds one run as it is
 * from then on, and says where the newest entry of each open run is. */
#pragma once

#include "backend/runs/internal.h"

enum {
    OPEN_RUNS_MAX = 100,
    RUNS_PAGE_ROWS = 20,
};

struct book {
    struct runs *runs;
    const struct name *name;
    struct entry head;
    json_t *open; /* The open runs, oldest first. Change only copies. */
};

void book_release(struct book *book);

/* Reads it as of now. `book` may hold an earlier reading. */
enum status book_read(struct book *book, struct runs *runs, const struct name *name,
                      struct error *err);

/* ST_EXISTS: it has moved on since it was read. */
enum status book_confirm(const struct book *book, struct error *err);

/* How many runs it ever had. */
int64_t book_count(const struct book *book);

/* The entry that has a run as it is now. ST_REFUSED: CAUSE_NO_RUN. */
enum status book_locate(const struct book *book, int64_t number, int64_t *entry, struct error *err);

/* A copy of any of them. ST_REFUSED: CAUSE_NO_RUN. */
enum status book_find(const struct book *book, int64_t number, json_t **run, struct error *err);

/* book_read, and then book_find. */
enum status book_fetch(struct book *book, struct runs *runs, const struct name *name,
                       int64_t number, json_t **run, struct error *err);

/* The run that has the lock or is next for it, or NULL. Borrowed. */
const json_t *book_turn(const struct book *book);

/* That of the last run whose apply began, or that had nothing to apply; 0 if there is none. */
int64_t book_applied_configuration(const struct book *book);

/* The number that the next entry will have. */
int64_t book_next_entry(const struct book *book);

/* Completes `fields` as the record of the next entry, which has `run`. That may be NULL, for an
 * order that concerns none. */
void book_complete_record(const struct book *book, json_t *fields, json_t *run);

/* Appends `run` with `fields`, which it takes over, and brings `book` up to that. `body` may be
 * NULL.
 * ST_EXISTS: another writer was first, so read the book and judge again. */
enum status book_write(struct book *book, json_t *fields, json_t *run, const struct body *body,
                       struct error *err);
