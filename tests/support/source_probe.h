/* Drives a migration's source as the runner does, and tells what it gave. */
#pragma once

#include "migrate/sources/table.h"
#include "tests/support/fake_clock.h"
#include "tests/support/mock_http.h"

struct probe {
    char *folder; /* Empty at first. */
    struct fake_clock time;
    struct settings settings;
    atomic_bool stop;
    struct source_options options;
    struct mock_http *mocks[2]; /* For the test to start. */
    struct error err;

    /* These are of the last probe_read. */
    struct buf told;
    struct buf details; /* Each state's origin, then a line of id, time and actor a version. */
};

/* For cmocka. */
int probe_setup(void **state);
int probe_teardown(void **state);
#define probe_test(test) cmocka_unit_test_setup_teardown(test, probe_setup, probe_teardown)

/* A line a state: "NAME: BYTES BYTES", with "[WORKSPACE]" after the name if it has one. In place of
 * bytes there may be "(deleted)" or "(gone)"; and "left: WHY" or "failed: WHY" ends a line. */
const char *probe_read(struct probe *probe, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
