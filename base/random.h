/* Randomness fit for keys and tokens. Aborts if the system has none. */
#pragma once

#include <stddef.h>

enum {
    RANDOM_ID_SIZE = 37
};

void random_fill(void *bytes, size_t len);

/* A UUID. */
void random_id(char id[RANDOM_ID_SIZE]);
