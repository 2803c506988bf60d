/* The run queue: one object in the store that tells every node which workspaces have runs to look
 * after. It is only a hint. The workspaces' journals decide, and if the object is missing or
 * damaged, reading it makes it anew from them. */
#pragma once

#include "backend/runs/internal.h"

struct queue_item {
    struct name name;
    int64_t enqueued_ms; /* Differs for each time that the workspace is enqueued. */
};

struct queue {
    struct queue_item *items;
    size_t count;
};

void queue_release(struct queue *queue);

/* `with_recent` adds the last workspaces that have left the queue. */
enum status queue_read(struct runs *runs, bool with_recent, struct queue *queue, struct error *err);

/* Call this before a run is stored, so that no crash can leave it out of the queue. Writes nothing
 * if the workspace was enqueued lately. ST_REFUSED: CAUSE_RUN_CONFLICT, if the queue is full. */
enum status queue_ensure(struct runs *runs, const struct name *name, struct error *err);

/* Call this after a run has come to need an agent, so that every node looks at once. If it fails,
 * they look a little later. */
void queue_enqueue(struct runs *runs, const struct name *name);

/* For a workspace without open runs: takes it off the queue, unless it was enqueued lately. */
enum status queue_dequeue(struct runs *runs, const struct queue_item *item, struct error *err);

/* Lets `reader`, such as "sweep", skip the workspace for a while, or until it is enqueued again. */
void queue_mark_idle(struct runs *runs, const char *reader, const struct queue_item *item);
bool queue_is_idle(struct runs *runs, const char *reader, const struct queue_item *item);
