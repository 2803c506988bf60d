/* Keeps AWS credentials, and renews them before they expire. Safe to share between threads. */
#pragma once

#include "backend/store/aws/config.h"
#include "backend/store/aws/keys.h"
#include "base/clock.h"

struct aws_credentials;

/* Chooses the source and sends nothing. `config` and `clock` must outlive the result.
 * ST_INVALID: there is no source, or it is set up wrongly. */
enum status aws_credentials_open(const struct aws_config *config, const struct clock *clock,
                                 struct aws_credentials **credentials, struct error *err);
void aws_credentials_free(struct aws_credentials *credentials);

/* Gives a copy. One caller renews at a time. While the old keys are valid, the others do not wait
 * for it, and its failure is no error. */
enum status aws_credentials_get(struct aws_credentials *credentials, struct aws_keys *keys,
                                struct error *err);

/* Forgets keys that a service has refused, unless they were replaced meanwhile. */
void aws_credentials_drop(struct aws_credentials *credentials, const struct aws_keys *refused);

/* For messages, after "credentials from". */
const char *aws_credentials_origin(const struct aws_credentials *credentials);
