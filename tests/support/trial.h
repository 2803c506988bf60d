/* One trial of a fault sweep, on a state of its own. */
#pragma once

#include "tests/support/site.h"
#include "tests/support/unit.h"

#define STATE(serial, mark)                                                                        \
    "{\"version\":4,\"serial\":" #serial                                                           \
    ",\"lineage\":\"a\",\"outputs\":{\"mark\":{\"value\":\"" mark "\"}},"                          \
    "\"resources\":[{\"type\":\"t\",\"name\":\"" mark "\",\"instances\":[{}]}]}"

struct trial {
    struct site *site;
    const struct operation *operation;
    char name[32];
    char label[128];
};

#define check(trial, condition)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s: not so: %s", (trial)->label, #condition);                                \
        }                                                                                          \
    } while (0)

/* '@' in `target` stands for the state's name. */
unsigned trial_call(struct trial *trial, const char *method, const char *target, const char *body);

/* The length of the list `key` in the answer to a GET. */
int trial_count_rows(struct trial *trial, const char *target, const char *key);
