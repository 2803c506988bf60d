/* Calls to the HTTP service that states are brought from. Safe from any thread. Credentials go to
 * the service's own scheme, host and port, and nowhere else. */
#pragma once

#include "base/http_client.h"
#include "migrate/source.h"

struct remote {
    struct source_options options;
    struct http_client *http;
    char *authorization;      /* The header's value, which this owns; or NULL. */
    const char *login_advice; /* What to do about 401 and 403. */
};

/* Takes over `authorization`. */
void remote_init(struct remote *remote, const struct source_options *options, char *authorization,
                 const char *login_advice);
void remote_release(struct remote *remote);

/* Gives, to free, an http or https URL without its query, fit to be shown.
 * ST_INVALID: it is none, or has a user or a password. The message does not quote it. */
enum status remote_url_shown(const char *url, char **shown, struct error *err);

/* Whether a call to `url` would take the credentials for `home` to another service. */
bool remote_would_leak(const struct remote *remote, const char *home, const char *url);

/* ST_OK: a reply that is not worth repeating, whatever its status. Waits out failures and rate
 * limits until the user interrupts; a call that `is_cleanup` goes on even then. It sends the
 * credentials, so ask remote_would_leak first. */
enum status remote_send(struct remote *remote, struct http_call call, bool is_cleanup,
                        struct http_answer *answer, struct error *err);

/* GETs `target`, which may be relative to `home`, and follows redirects.
 * ST_ABSENT: 404, 410 or 204. */
enum status remote_get(struct remote *remote, const char *home, const char *target,
                       struct buf *body, struct error *err);

/* Explains a status that the caller has no use for, and gives ST_FAILED. */
enum status remote_refusal(const struct remote *remote, unsigned http_status, struct error *err);
