/* What the threads of one run share. */
#pragma once

#include <stdatomic.h>

#include "tests/support/dice.h"
#include "tests/torture/cluster.h"
#include "tests/torture/history.h"

enum {
    RUN_CLIENTS = 16,
    RUN_STATES = 4, /* Numbered from 1. */
};

struct run {
    struct cluster cluster;
    struct recorder *recorder;
    atomic_llong jobs;
    atomic_bool over;
};

/* A thread: a client, or a source of faults. */
struct player {
    struct run *run;
    int number; /* Among its kind, from 0. */
    struct dice dice;
};
