/* Moving runs on: the one way to commit a transition, and the look that ends what cannot go on. */
#pragma once

#include "backend/runs/book.h"

/* As book_write, once what the entry before has ordered is done. */
enum status settle_write(struct book *book, json_t *fields, json_t *run, const struct body *body,
                         struct error *err);

/* Applies an event other than ON_CLAIM to `run`, a copy from the book, and commits it with
 * `fields`, which it takes over. A run that ends gives its lock back, now or in a later sweep.
 * ST_EXISTS: as from book_write. */
enum status settle_advance(struct book *book, json_t *run, enum run_event event, json_t *fields,
                           struct error *err);

/* Judges `run`, a copy from the book, by the lock, the state, its agent and the time; and commits
 * what follows. ST_EXISTS: as from book_write. */
enum status settle_run(struct book *book, json_t *run, struct error *err);

/* Reads the book, and a run as it is once it has been judged. */
enum status settle_and_find(struct book *book, struct runs *runs, const struct name *name,
                            int64_t number, json_t **run, struct error *err);

/* Judges every open run, and tidies up after those that have ended. */
enum status settle_all(struct book *book, struct runs *runs, const struct name *name,
                       struct error *err);
