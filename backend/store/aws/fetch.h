/* Gets fresh credentials from a source. */
#pragma once

#include "backend/store/aws/source.h"

/* ST_UNAVAILABLE or ST_FAILED, with `keys` untouched, if it cannot. */
enum status aws_fetch(const struct aws_source *source, const struct aws_config *config,
                      struct aws_keys *keys, struct error *err);
