/* A bucket as the clients' s3 backend left it. It sends nothing but GET. */
#pragma once

#include "migrate/source.h"

extern const struct source_driver source_bucket;
