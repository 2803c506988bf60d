/* One request, as a handler sees it: authenticated, allowed, and with its body read. */
#pragma once

#include "backend/api/api.h"
#include "backend/ledger/content.h"
#include "backend/ledger/name.h"
#include "base/body_sink.h"

struct exchange {
    const struct api_options *options;
    struct ledger *ledger;
    struct cache *history_rows; /* See versions.c. */
    struct http_request *request;
    const struct route_table *table; /* Whose route it is. */
    struct caller caller;
    struct actor actor;
    struct name name; /* The state that the route is about; else empty. */
    char *id;         /* The route's {id}, {org} and {secret}. Empty where it has none. */
    char *org;
    char *secret;
    int64_t id_number;      /* The number in an id of HCP's form, once the table has located it. */
    char *ticket;           /* Of the session, if the request has one that counts. */
    json_t *document;       /* The body, if it is a small one; NULL if that is empty. */
    struct content content; /* The body, if it is a state. */
    struct body_sink sink;  /* What took the body, if the table of routes reads it itself. */
    int64_t sink_state_bytes; /* How much of a state that has had, for the limits on states. */

    json_t *error_members; /* What a failing handler adds to the error's reply. */
    json_t *log_fields;    /* What a handler adds to the request's line in the log. */
    struct buf warning;    /* See exchange_warn. */
    bool found_nothing;    /* The answer is empty, perhaps through a typing mistake. */
    bool is_filtered;      /* The route takes ?actor= and ?kind=. */
    bool is_routine; /* The reply's 4xx is a step of the protocol, and no cause for a warning. */
};

/* Answers and returns ST_OK, or leaves the answer to the dispatcher. */
typedef enum status handler(struct exchange *exchange, struct error *err);

/* For `lock_request.is_awaited`. */
bool exchange_is_awaited(void *exchange);

/* Adds a line to the header Tfledger-Warning of a successful reply, percent-encoded. */
void exchange_warn(struct exchange *exchange, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Answers 200, and takes over `body`. */
enum status exchange_reply(struct exchange *exchange, json_t *body);

/* The same for a reply whose size depends on a state. Fails as budget_reserve does. */
enum status exchange_reply_large(struct exchange *exchange, json_t *body, struct error *err);

/* Answers 200 with {key: rows, "next"}, and takes over `rows`. `next` may be NULL. */
enum status exchange_reply_page(struct exchange *exchange, const char *key, json_t *rows,
                                const char *next);

/* The same, with the page that ?after= asks for. `all` is in the order of its rows' `name`. */
enum status exchange_reply_by_name(struct exchange *exchange, const char *key, const json_t *all);

/* These read a whole number of at least `min`. One that is missing leaves `number` alone.
 * ST_INVALID: it is something else. */
enum status exchange_query_number(const struct exchange *exchange, const char *key, int64_t min,
                                  int64_t *number, struct error *err);
enum status exchange_body_number(const struct exchange *exchange, const char *key, int64_t min,
                                 int64_t *number, struct error *err);
enum status exchange_id_number(const struct exchange *exchange, int64_t *number, struct error *err);

/* ST_INVALID: the member is there, and is neither a string nor null. */
enum status exchange_body_text(const struct exchange *exchange, const char *key, const char **text,
                               struct error *err);

/* ST_INVALID: the body has a member that is not in the NULL-terminated list. A mistyped `expect`
 * must not be passed over. */
enum status exchange_check_members(const struct exchange *exchange, const char *const *known,
                                   struct error *err);

/* As exchange_body_text, for text that goes on record. ST_INVALID: it is too long for that. */
enum status exchange_body_reason(const struct exchange *exchange, const char *key,
                                 const char **reason, struct error *err);

/* From the body, else from the query; NULL if neither has one. */
enum status exchange_reason(const struct exchange *exchange, const char **reason,
                            struct error *err);

/* ST_INVALID: anything but a plain true or false, which must not pass for "go ahead". */
enum status exchange_dry_run(const struct exchange *exchange, bool *dry_run, struct error *err);
