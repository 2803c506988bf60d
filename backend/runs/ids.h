/* The ids that the clients pass back. Each holds its state's name, so that access is judged before
 * anything is looked up: KIND-NAME or KIND-NUMBER-NAME, with the name in base64url. A workspace's
 * may end in .SESSION, which the client then sends with each request of that command. */
#pragma once

#include "backend/ledger/name.h"
#include "backend/runs/run.h"

struct cloud_id {
    char text[480];
};

/* Such as "ws" or "run". A workspace's has no number, and takes 0. */
struct cloud_id cloud_id_of(const char *kind, int64_t number, const struct name *name);

/* A workspace's id with that client session. */
struct cloud_id cloud_id_with_session(const struct name *name, const char *client_session);

/* The client session in an id that cloud_id_parse takes, or NULL. Points into `text`. */
const char *cloud_id_session(const char *text);

/* The phase in the id of a plan or of an apply. */
enum run_phase cloud_id_phase(const char *text);

/* ST_INVALID: it is no id of that kind. A NULL `kind` takes any. */
enum status cloud_id_parse(const char *text, const char *kind, int64_t *number, struct name *name,
                           struct error *err);
