/* The logs of jobs, and their agents' heartbeats. Each entry of `run-logs` says how far every
 * working job has come, so the head alone tells that, and an offset is found by bisection. */
#pragma once

#include "backend/journal/removal.h"
#include "backend/runs/run_journal.h"

/* How far the job of a working run has come. All zeros: nothing has been heard of it. */
enum status logs_position(const struct run_journal *journal, const struct run *run,
                          struct log_position *position, struct error *err);

/* The entries among which are all pieces of a run that has ended. Zeroed: there are none. */
enum status logs_extent(const struct run_journal *journal, const struct run *run,
                        struct range *extent, struct error *err);

/* Drafts the entry after `head`: what is new of the bytes, or else a heartbeat if one is due.
 * `head` must have been read before `journal`. The draft's body is `*body`, for the caller to free.
 * Returns the offset from which the agent is to go on. */
int64_t logs_draft(const struct run_journal *journal, const struct entry *head,
                   const struct run *run, int64_t offset, struct span bytes,
                   struct journal_draft *draft, struct body **body);

/* Whether the store takes an entry where the run's heartbeats go. It moves no job's position. */
bool logs_take_writes(const struct run_journal *journal, const struct run *run);
