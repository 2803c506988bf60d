/* Which link of the AWS credential chain applies: variables, web identity, the shared files, the
 * container's agent, or the instance's metadata. Choosing sends nothing. */
#pragma once

#include "backend/store/aws/config.h"
#include "backend/store/aws/keys.h"

enum aws_source_kind {
    AWS_SOURCE_VARIABLES,
    AWS_SOURCE_WEB_IDENTITY,
    AWS_SOURCE_PROFILE,
    AWS_SOURCE_CONTAINER,
    AWS_SOURCE_INSTANCE,
};

/* What a kind does not use is NULL. */
struct aws_source {
    enum aws_source_kind kind;
    struct aws_keys keys; /* From the variables. */
    char *url;
    char *token;      /* Proves who we are to `url`. */
    char *token_file; /* The same, read anew each time. It wins over `token`. */
    char *role;
    char *session_name;
};

/* ST_INVALID: there is none, or the first that is set up is set up wrongly. A later link never
 * stands in for a broken one, since it would act as somebody else. The caller releases `source` in
 * either case. */
enum status aws_source_choose(struct aws_source *source, const struct aws_config *config,
                              struct error *err);
void aws_source_release(struct aws_source *source);

/* For messages, after "credentials from". */
const char *aws_source_name(const struct aws_source *source);
