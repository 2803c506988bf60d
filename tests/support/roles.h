/* Walks tables of routes with every role, on the state dev/app. */
#pragma once

#include "backend/api/routes.h"
#include "tests/support/site.h"

/* Who gets past a route's check of access, that is, gets neither 401 nor 403. */
enum {
    OUTPUTS = 1 << 0,
    AUDIT = 1 << 1,
    READ = 1 << 2,
    PLAN = 1 << 3,
    WRITE = 1 << 4,
    ADMIN = 1 << 5,
    READERS = READ | PLAN | WRITE | ADMIN,
    ANY_TOKEN = 1 << 6,
    NO_TOKEN = 1 << 7,
    OWN_TOKEN = 1 << 8, /* Takes its token in the body, and none in a header. */
    FAILS = 1 << 9,     /* With NO_TOKEN: what the walk sends is then a 4xx of another kind. */
    AGENT = 1 << 20,
    ANY_PATTERN = 1 << 21, /* The role is enough, on whichever states. */
    KEEPS_LATE = 1 << 15,  /* Lets an expired token in, so that its write can be kept. */
};

struct expectation {
    const char *methods;
    const char *pattern;
    unsigned allowed;
};

/* For routes that are about a state without naming it in their path. The first that fits counts. */
struct role_sample {
    const char *pattern; /* How theirs starts; with a body, all of it. */
    const char *id_kind; /* Its {id} is cloud_id_of that kind, on dev/app. May be NULL. */
    const char *body;    /* Names dev/app, and takes the place of {}. May be NULL. */
};

struct role_walk {
    const struct route_table *const *tables; /* Ends in NULL. */
    const struct expectation *expectations;
    size_t expectation_count;
    const struct role_sample *samples; /* Ends in a NULL pattern. May be NULL. */
};

/* Runs the tests, on a site that has runs on, and gives cmocka's result. */
int roles_run_tests(const struct role_walk *walk);
