/* Another tfledger store, read for an ordinary import. copy.h copies one verbatim. */
#pragma once

#include "migrate/source.h"

/* Has no `claims`: other_store_is_at decides, since that may have to ask a bucket. */
extern const struct source_driver source_store;
