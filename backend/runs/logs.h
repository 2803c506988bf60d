/* The logs of jobs, and their agents' signs of life. Each entry of `run-logs` says how far every
 * working job has come, so the head alone tells that, and an offset is found by bisection. */
#pragma once

#include "backend/journal/removal.h"
#include "backend/runs/book.h"

/* How far a job's log has come. Zeroed: nothing has been heard of it. */
struct log_mark {
    int64_t first; /* This and the next are entries. */
    int64_t last;
    int64_t kept;     /* Bytes in the store. */
    int64_t received; /* Bytes from the agent. */
    int64_t heard_ms;
};

/* Of the job of a working run. */
enum status logs_mark(const struct book *book, const json_t *run, struct log_mark *mark,
                      struct error *err);

/* Notes in a job where its log ends, and gives that back. */
void logs_close(json_t *job, const struct log_mark *mark);
struct log_mark logs_closed_mark(const json_t *job);

/* The entries among which are all pieces of a run that has ended. Zeroed: there are none. */
enum status logs_extent(const struct book *book, const json_t *run, struct range *extent,
                        struct error *err);

/* Adds what is new of `bytes`, which start at `offset`, or else a sign of life if one is due.
 * Sets `piece` to the entry, if that has any bytes.
 * `head` must have been read before `book`. ST_EXISTS: read both again. */
enum status logs_append(const struct book *book, const struct entry *head, const json_t *run,
                        int64_t offset, struct span bytes, int64_t *received, int64_t *piece,
                        struct error *err);
