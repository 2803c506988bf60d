/* Where a request comes from: the stack, the commit and the job. */
#pragma once

#include "base/codec.h"

enum {
    CONTEXT_VALUE_MAX_BYTES = 512
};

/* What an OIDC provider has signed about a job. */
#define VERIFIED_CONTEXT_FIELDS(X)                                                                 \
    X(text_or_null, repository)                                                                    \
    X(text_or_null, commit)                                                                        \
    X(text_or_null, pipeline)                                                                      \
    X(text_or_null, user)
CODEC_DECLARE(verified_context, VERIFIED_CONTEXT_FIELDS)

/* All but `verified` is the client's own claim: it stops mistakes, and grants stop attackers.
 * `stack` is a repository's host and path, then "//" and a folder in it. `command` is the client's,
 * such as "apply"; it is "destroy" also for `apply -destroy`. */
#define CONTEXT_FIELDS(X)                                                                          \
    X(text_or_null, stack)                                                                         \
    X(text_or_null, commit)                                                                        \
    X(text_or_null, branch)                                                                        \
    X(text_or_null, job)                                                                           \
    X(text_or_null, command)                                                                       \
    X(flag, allow_destroy)                                                                         \
    X(verified_context, verified)
CODEC_DECLARE(context, CONTEXT_FIELDS)

/* Reads a query string such as "stack=host%2Frepo%2F%2Fdb&commit=3f9c2e1", as a Basic user name may
 * be. Gives a new object for context_decode, or NULL if the text claims nothing. It ignores other
 * keys, and values that are empty, too long or not plain text. */
json_t *context_parse(struct span query);

/* The other way. */
void context_add_query(const struct context *context, struct buf *query);

/* Two stacks are the same if their folders and their repositories' last names are, in any letter
 * case. So forks, mirrors and SSH aliases agree. NULL is the same as none. */
bool stacks_are_same(const char *a, const char *b);
