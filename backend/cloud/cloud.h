/* The API behind `cloud {}` and `backend "remote"`: a second protocol over the same ledger. */
#pragma once

#include "backend/api/api.h"
#include "backend/cloud/runs/limits.h"

/* Pointers are borrowed. */
struct cloud_options {
    struct ledger *ledger;
    struct auth *auth;
    const struct log *log;
    int64_t login_lifetime_ms;
    bool login_by_paste; /* Offer no OAuth, so that the clients ask for a token. */
    struct run_limits runs;
    bool remote_by_default; /* For a workspace that has set no mode. */
};

struct cloud *cloud_new(const struct cloud_options *options);
void cloud_free(struct cloud *cloud);

/* For `api_options.tables`, with the cloud as `tables_self`. */
extern const struct route_table *const cloud_route_tables[];
