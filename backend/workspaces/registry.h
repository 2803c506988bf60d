/* The journal system/workspaces, and a node's cache of what it adds up to: one row a workspace.
 * docs/format.md gives the entries. A row is {settings, created_by, created_at, variables_at,
 * settled_at, imported}. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/follow.h"

enum {
    /* Each entry whose number is a multiple of this holds all rows, and changes none. */
    REGISTRY_SNAPSHOT_EVERY = 128
};

struct registry *registry_new(struct journals *journals);
void registry_free(struct registry *registry);

struct journals *registry_journals(struct registry *registry);

/* A copy of some rows, as of entry `head`. */
struct registry_view {
    int64_t head;
    json_t *rows;    /* By name. */
    int64_t damaged; /* The newest change that could not be read, or 0. */
};

void registry_view_release(struct registry_view *view);

/* The row of that name, or with `is_prefix` of all names that start so. */
enum status registry_read(struct registry *registry, const char *name, bool is_prefix,
                          struct registry_view *view, struct error *err);

/* ST_EXISTS: the entry after `head` is a snapshot's, and has been committed; so read again. */
enum status registry_snapshot_if_due(struct registry *registry, const struct entry *head,
                                     struct error *err);

/* The body of an entry. */
enum status registry_document(struct registry *registry, int64_t number, json_t **document,
                              struct error *err);
