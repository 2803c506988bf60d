/* What a client with a cloud block does to the workspace `app` of the organization `acme`. Each
 * returns the status. */
#pragma once

#include "tests/support/site.h"

#define APP_STATE "/state/acme/app"
#define APP_V1 "/v1/states/acme/app/-"
#define APP_WORKSPACE "/api/v2/workspaces/ws-YWNtZS9hcHA"
#define APP_FIRST_DOWNLOAD "/api/v2/state-versions/sv-1-YWNtZS9hcHA/download"

/* "lock", "unlock" or "force-unlock". */
unsigned app_action(struct site *site, const char *action);

/* One command of a real client: it looks the workspace up, and goes on with the id that it got.
 * Gives the workspace's path, for the functions below. */
struct site_text app_visit(struct site *site);
unsigned app_action_at(struct site *site, const char *workspace, const char *action);
unsigned app_write_at(struct site *site, const char *workspace, int64_t serial, const char *mark);

/* The document that uploads `state`, with `rendering` as its `json-state`. To free. */
char *app_upload(struct span state, struct span rendering, bool force);

/* Each uploads site_state(...). */
unsigned app_write(struct site *site, int64_t serial, const char *lineage, const char *mark);
unsigned app_force(struct site *site, int64_t serial, const char *lineage, const char *mark);

/* Asks for the current version, and downloads it if there is one. */
unsigned app_read(struct site *site);

#define assert_titled(site, call, status, title)                                                   \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        assert_member(site, "errors.0.title", title);                                              \
    } while (0)
