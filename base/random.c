#include "base/random.h"

#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <uuid/uuid.h>

void random_fill(void *bytes, size_t len)
{
    if (RAND_bytes(bytes, (int)len) != 1) {
        fputs("tfledger: the system gives no random numbers\n", stderr);
        abort();
    }
}

void random_id(char id[RANDOM_ID_SIZE])
{
    uuid_t uuid;

    uuid_generate_random(uuid);
    uuid_unparse_lower(uuid, id);
}
