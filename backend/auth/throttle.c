#include "backend/auth/throttle.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <string.h>

#include "base/digest.h"
#include "base/random.h"

enum {
    SLOTS = 4096,
    FREE_FAILURES = 5,
    PAUSE_FIRST_MS = 125,
    PAUSE_DOUBLINGS = 4,
    FORGET_MS = 60 * 1000,
    IPV6_NETWORK_BYTES = 8,
};

/* Addresses may share a slot. That can only lengthen the pause after a failure, and no address can
 * clear the count of another. */
struct slot {
    int64_t last_ms;
    int failures;
};

struct throttle {
    const struct clock *clock;
    char key[SHA256_SIZE];
    pthread_mutex_t mutex;
    struct slot slots[SLOTS];
};

struct throttle *throttle_new(const struct clock *clock)
{
    struct throttle *throttle = mem_alloc(sizeof(*throttle));

    throttle->clock = clock;
    random_fill(throttle->key, sizeof(throttle->key));
    pthread_mutex_init(&throttle->mutex, NULL);
    return throttle;
}

void throttle_free(struct throttle *throttle)
{
    pthread_mutex_destroy(&throttle->mutex);
    free(throttle);
}

static struct slot *slot_of(struct throttle *throttle, const char *address)
{
    struct span source = span_of(address);
    struct in6_addr ipv6;
    uint32_t index = 0;

    /* One host has a whole /64 to choose from. */
    if (address != NULL && inet_pton(AF_INET6, address, &ipv6) == 1 &&
        !IN6_IS_ADDR_V4MAPPED(&ipv6)) {
        source = (struct span){(const char *)&ipv6, IPV6_NETWORK_BYTES};
    }
    struct sha256 hash = sha256_hmac((struct span){throttle->key, sizeof(throttle->key)}, source);
    memcpy(&index, hash.bytes, sizeof(index));
    return &throttle->slots[index % SLOTS];
}

int64_t throttle_note_failure(struct throttle *throttle, const char *address)
{
    struct slot *slot = slot_of(throttle, address);
    int64_t now_ms = clock_steady_ms(throttle->clock);

    pthread_mutex_lock(&throttle->mutex);
    int earlier = now_ms - slot->last_ms < FORGET_MS ? slot->failures : 0;
    *slot = (struct slot){now_ms, earlier + (earlier < FREE_FAILURES + PAUSE_DOUBLINGS)};
    pthread_mutex_unlock(&throttle->mutex);
    return earlier < FREE_FAILURES ? 0 : (int64_t)PAUSE_FIRST_MS << (earlier - FREE_FAILURES);
}
