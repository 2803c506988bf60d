/* One request, as a handler sees it: authenticated, allowed, and with its body read. */
#pragma once

#include "backend/api/api.h"
#include "backend/insight/filter.h"
#include "backend/ledger/content.h"
#include "backend/ledger/name.h"
#include "base/body_sink.h"

struct exchange {
    const struct api_options *options;
    struct ledger *ledger;
    struct cache *history_rows; /* See versions.c. */
    struct http_request *request;
    const struct route *route;       /* NULL if the request matches none. */
    bool is_bulk;                    /* The caller says that it reads every state. */
    const struct route_table *table; /* Whose route it is. */
    struct caller caller;
    struct actor actor;
    bool is_empty_poll; /* See struct route. There is then no caller. */
    json_t *context;    /* What the actor's context borrows from. */
    struct name name;   /* The state that the route is about; else empty. */
    char *id;           /* The route's {id}, {org} and {secret}. Empty where it has none. */
    char *org;
    char *secret;
    int64_t id_number;      /* The number in an id of HCP's form, once the table has located it. */
    char *ticket;           /* The session's cookie, if the page sent the request. */
    json_t *document;       /* The body, if it is a small one; NULL if that is empty. */
    struct span bytes;      /* The body, if it is a log or a form. */
    struct content content; /* The body, if it is a state. */
    struct body_sink sink;  /* What took the body, if the table of routes reads it itself. */
    int64_t sink_state_bytes; /* The size of the state that the sink has taken so far. */

    json_t *error_members; /* What a failing handler adds to the error's reply. */
    json_t *log_fields;    /* What a handler adds to the request's line in the log. */
    json_t *reads;         /* See reads_note. */
    struct name denied_on; /* The state on which access_require found a role missing. */
    struct buf warning;    /* See exchange_warn. */
    bool found_nothing;    /* The answer is empty, perhaps through a typing mistake. */
    bool is_filtered;      /* The route takes ?actor= and ?kind=. */
    bool is_routine; /* The reply's 4xx is a step of the protocol, and no cause for a warning. */
};

/* Answers and returns ST_OK, or leaves the answer to the dispatcher. */
typedef enum status handler(struct exchange *exchange, struct error *err);

/* Whether the client is still connected. The signature is that of `is_awaited`. */
bool exchange_is_awaited(void *exchange);

/* Adds a line to the header Tfledger-Warning of a successful reply, percent-encoded. */
void exchange_warn(struct exchange *exchange, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The absolute address of a path of this server. For the caller to free. */
char *exchange_public_url(const struct exchange *exchange, const char *path);

/* Answers 200, and takes over `body`. */
enum status exchange_reply(struct exchange *exchange, json_t *body);

/* The same for a reply whose size depends on a state. Fails as budget_reserve does. */
enum status exchange_reply_large(struct exchange *exchange, json_t *body, struct error *err);

/* Answers 200 with {key: rows, "next"}, and takes over `rows`. `next` may be NULL. */
enum status exchange_reply_page(struct exchange *exchange, const char *key, json_t *rows,
                                const char *next);

/* The same where `next` is a number, or 0 on the last page. */
enum status exchange_reply_numbered(struct exchange *exchange, const char *key, json_t *rows,
                                    int64_t next);

/* The same, with the page that ?after= asks for. `all` is in the order of its rows' `name`. */
enum status exchange_reply_by_name(struct exchange *exchange, const char *key, const json_t *all);

/* A member of the query, or NULL. An empty one, as a form sends, counts as missing. */
const char *query_text(const struct exchange *exchange, const char *key);

/* Reads the filters that history and audit share. */
enum status query_filter(struct exchange *exchange, struct filter *filter, struct error *err);

/* Whether the query's `prefix` is to be a whole name. One such as prod/ or a pattern never is. */
bool query_is_exact(const struct exchange *exchange);

/* These read a whole number: of at least `min`, or the route's {id}. One that is missing leaves
 * `number` alone. ST_INVALID: it is something else. */
enum status exchange_query_number(const struct exchange *exchange, const char *key, int64_t min,
                                  int64_t *number, struct error *err);
enum status exchange_id_number(const struct exchange *exchange, int64_t *number, struct error *err);

/* The size of a page: the usual one, or `limit` cut down to the largest. Fails like those. */
enum status exchange_page_rows(const struct exchange *exchange, size_t *rows, struct error *err);

/* A member that a caller may send, and where its value goes. One of the pointers is set, and gives
 * the type. A member that is missing or null leaves the value alone. */
struct parameter {
    const char *name;
    const char **text;
    const char **reason; /* Text that goes on record, and so must be short. */
    int64_t *number;     /* From 1 up. */
    int64_t *expect;     /* The version that a state must be at, from 0 up. */
    bool *flag;
    bool *dry_run; /* A flag that may not be null, which must not pass for "go ahead". */
    const json_t **json;
    bool required; /* Only for a `number`. */
};

/* Reads these members of `object`, and ignores the others. ST_INVALID: a value is wrong. */
enum status parameters_read(const json_t *object, const struct parameter *parameters, size_t count,
                            struct error *err);

/* The same for the request's body, which may have no other member, so that a mistyped `expect` is
 * not ignored. The query may also give a `reason` or an `expect`. */
enum status exchange_read_body(const struct exchange *exchange, const struct parameter *parameters,
                               size_t count, struct error *err);

/* The same for a route that takes only a reason. */
enum status exchange_reason(const struct exchange *exchange, const char **reason,
                            struct error *err);
