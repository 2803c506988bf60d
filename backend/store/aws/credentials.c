#include "backend/store/aws/credentials.h"

#include <pthread.h>

#include "backend/store/aws/fetch.h"
#include "base/text.h"

enum {
    RENEW_AHEAD_MS = 5 * 60 * 1000,
    REREAD_MS = 60 * 1000, /* For keys without an expiry, which a tool may rewrite in the file. */
    PAUSE_MS = 10 * 1000,
};

struct aws_credentials {
    const struct aws_config *config;
    const struct clock *clock;
    struct aws_source source;

    pthread_mutex_t mutex;
    pthread_cond_t renewed;
    struct aws_keys keys;
    int64_t renew_at_ms;
    bool renewing;
    uint64_t attempts;
    /* How the last attempt ended. Threads that waited for it get this, and do not each try again.
     */
    enum status outcome;
    struct error failure;
};

enum status aws_credentials_open(const struct aws_config *config, const struct clock *clock,
                                 struct aws_credentials **credentials, struct error *err)
{
    struct aws_credentials *self = mem_alloc(sizeof(*self));

    self->config = config;
    self->clock = clock;
    pthread_mutex_init(&self->mutex, NULL);
    pthread_cond_init(&self->renewed, NULL);
    enum status status = aws_source_choose(&self->source, config, err);
    if (status != ST_OK) {
        aws_credentials_free(self);
        return status;
    }
    *credentials = self;
    return ST_OK;
}

void aws_credentials_free(struct aws_credentials *credentials)
{
    if (credentials != NULL) {
        aws_source_release(&credentials->source);
        aws_keys_release(&credentials->keys);
        pthread_cond_destroy(&credentials->renewed);
        pthread_mutex_destroy(&credentials->mutex);
        free(credentials);
    }
}

static bool are_valid(const struct aws_keys *keys, int64_t now_ms)
{
    return keys->id != NULL && (keys->expires_ms == 0 || now_ms < keys->expires_ms);
}

static int64_t next_renewal_ms(const struct aws_keys *keys, int64_t now_ms)
{
    if (keys->expires_ms == 0) {
        return now_ms + REREAD_MS;
    }
    int64_t left_ms = keys->expires_ms - now_ms;
    if (left_ms > RENEW_AHEAD_MS + PAUSE_MS) {
        return keys->expires_ms - RENEW_AHEAD_MS;
    }
    return now_ms + (left_ms > 0 && left_ms < PAUSE_MS ? left_ms : PAUSE_MS);
}

/* Called with the mutex held, which it gives up while it asks. Keys that arrive expired are used
 * all the same: our clock may be wrong, and EC2 extends them when it cannot issue new ones. */
static void renew(struct aws_credentials *self)
{
    struct aws_keys fresh = {0};
    struct error failure = {0};

    self->renewing = true;
    pthread_mutex_unlock(&self->mutex);
    enum status outcome = aws_fetch(&self->source, self->config, &fresh, &failure);
    int64_t now_ms = clock_wall_ms(self->clock);
    pthread_mutex_lock(&self->mutex);

    if (outcome == ST_OK || !are_valid(&self->keys, now_ms)) {
        aws_keys_release(&self->keys);
        self->keys = fresh;
    }
    self->renew_at_ms = next_renewal_ms(&self->keys, now_ms);
    self->outcome = outcome;
    self->failure = failure;
    self->renewing = false;
    self->attempts++;
    pthread_cond_broadcast(&self->renewed);
}

enum status aws_credentials_get(struct aws_credentials *credentials, struct aws_keys *keys,
                                struct error *err)
{
    const struct aws_keys *held = &credentials->keys;
    int64_t now_ms = clock_wall_ms(credentials->clock);
    enum status status = ST_OK;

    pthread_mutex_lock(&credentials->mutex);
    if (credentials->renewing && !are_valid(held, now_ms)) {
        for (uint64_t seen = credentials->attempts; seen == credentials->attempts;) {
            pthread_cond_wait(&credentials->renewed, &credentials->mutex);
        }
    } else if (!credentials->renewing && (held->id == NULL || now_ms >= credentials->renew_at_ms)) {
        renew(credentials);
    }
    if (held->id != NULL) {
        aws_keys_set(keys, held->id, held->secret, held->token, held->expires_ms);
    } else if (credentials->outcome != ST_OK) {
        *err = credentials->failure;
        status = credentials->outcome;
    } else {
        status = error_set(err, ST_UNAVAILABLE, "the new credentials from %s were refused",
                           aws_credentials_origin(credentials));
    }
    pthread_mutex_unlock(&credentials->mutex);
    return status;
}

void aws_credentials_drop(struct aws_credentials *credentials, const struct aws_keys *refused)
{
    pthread_mutex_lock(&credentials->mutex);
    if (text_equals(credentials->keys.id, refused->id) &&
        span_equals(span_of(credentials->keys.token), span_of(refused->token))) {
        aws_keys_release(&credentials->keys);
    }
    pthread_mutex_unlock(&credentials->mutex);
}

const char *aws_credentials_origin(const struct aws_credentials *credentials)
{
    return aws_source_name(&credentials->source);
}
