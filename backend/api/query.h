/* The query's members that history and audit share. */
#pragma once

#include "backend/api/exchange.h"
#include "backend/insight/filter.h"

/* A member of the query, or NULL. An empty one, as a form sends, counts as missing. */
const char *query_text(const struct exchange *exchange, const char *key);

enum status query_filter(struct exchange *exchange, struct filter *filter, struct error *err);
