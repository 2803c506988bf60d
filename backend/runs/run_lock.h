/* The workspace's lock, as a run holds it: a client's lock whose ID is the run's. It is taken
 * before the entry that says so, and given back after the entry that ends the run. */
#pragma once

#include "backend/ledger/lock/holder.h"
#include "backend/runs/book.h"

/* Makes `caller` the run, with the fingerprint that its lock has. */
void run_lock_identify(const struct name *name, int64_t number, struct caller *caller);

/* Notes in `run` that it has the lock, and gives the version that it was taken at.
 * ST_LOCKED: somebody else has it. */
enum status run_lock_take(const struct book *book, json_t *run, int64_t *base, struct error *err);

/* Keeps the lock of a run that has it from going stale, and takes it again if the lock service has
 * forgotten it and nobody has written since. Else adds to `loss` why it is gone.
 * ST_EXISTS: as from book_confirm. */
enum status run_lock_keep(const struct book *book, const json_t *run, struct buf *loss,
                          struct error *err);

/* Gives the lock back if a run has it that has ended, or whose claim was never committed. */
enum status run_lock_tidy(const struct book *book, struct error *err);

/* The numbers of the versions that the run has written. */
enum status run_lock_versions(const struct book *book, const json_t *run, json_t **versions,
                              struct error *err);
