/* What a client with a cloud block does to the workspace `app` of the organization `acme`. Each
 * returns the status. */
#pragma once

#include "tests/support/site.h"

#define APP_STATE "/state/acme/app"
#define APP_V1 "/v1/states/acme/app/-"
#define APP_WORKSPACE "/api/v2/workspaces/ws-YWNtZS9hcHA"

/* "lock", "unlock" or "force-unlock". */
unsigned app_action(struct site *site, const char *action);

/* The document that uploads `state`, with APP_PLAINTEXT in its other renderings. To free. */
#define APP_PLAINTEXT "cGxhaW50ZXh0LXNlY3JldA=="
char *app_upload(struct span state, bool force);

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
