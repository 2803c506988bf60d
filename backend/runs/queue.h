/* The doorbell, which tells every node which workspaces have runs to look after. It is only a hint:
 * the books decide, and a slow census rings for any that it lacks. */
#pragma once

#include "backend/runs/book.h"

struct bell {
    struct name name;
    int64_t ring; /* Differs for each time that it is rung. */
    int64_t rung_ms;
};

struct bells {
    struct bell *items;
    size_t count;
};

void bells_release(struct bells *bells);

/* Due before anything of a run is stored, so that no crash can leave one unlisted. */
enum status queue_enlist(struct runs *runs, const struct name *name, struct error *err);

/* Due after a run has come to need an agent. If it fails, the run is found a little later.
 * Returns whether the store took the entry. */
bool queue_ring(struct runs *runs, const struct name *name);

/* The listed workspaces. */
enum status queue_read(struct runs *runs, struct bells *bells, struct error *err);

/* Notes that no run of the workspace has a job, or waits for one. `looker` keeps its own notes. */
void queue_note_quiet(struct runs *runs, const char *looker, const struct bell *bell);
bool queue_is_quiet(struct runs *runs, const char *looker, const struct bell *bell);

/* For a workspace without open runs: takes it off the list, unless it was rung lately. */
enum status queue_dismiss(struct runs *runs, const struct bell *bell, struct error *err);
