/* The grants of client certificates, by their common name. Once filled, safe from any thread. */
#pragma once

#include "backend/auth/auth.h"

/* Zeroed, it gives nobody anything. */
struct certificates {
    struct certificate_grants *items;
    size_t count;
};

void certificates_release(struct certificates *certificates);

/* Adds ROLE:PATTERN to what `name` has. Fails as grants_add does. */
enum status certificates_grant(struct certificates *certificates, const char *name,
                               const char *grant, struct error *err);

/* Borrows `certificates`. */
struct certificate_verifier certificates_verifier(struct certificates *certificates);
