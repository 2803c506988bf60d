/* The query's members that history and audit share. */
#pragma once

#include "backend/api/exchange.h"
#include "backend/insight/filter.h"

/* An empty member, as a form sends, counts as none. */
const char *query_text(const struct exchange *exchange, const char *key);

enum status query_filter(struct exchange *exchange, struct filter *filter, struct error *err);
