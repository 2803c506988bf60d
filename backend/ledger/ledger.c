#include "backend/ledger/ledger.h"

#include <sys/param.h>

#include "backend/journal/encryption.h"
#include "backend/journal/mode.h"
#include "backend/journal/projection.h"
#include "backend/ledger/guard/safeguards.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/recover/rewind.h"
#include "base/cache.h"
#include "base/text.h"
#include "lockd/probe.h"
#include "lockd/retry.h"

enum {
    RECENT_SHARE = 4,
    PROBES_IN_A_ROW = 20,
    PROBE_EVERY_MS = 10000,
    KEPT_BUDGET_BYTES = 2 * 1024 * 1024
};

static struct ledger *ledger_over(const struct ledger_options *options, struct journals *journals)
{
    struct ledger *ledger = mem_alloc(sizeof(*ledger));

    ledger->options = *options;
    ledger->journals = journals;
    ledger->head_bodies = cache_new(options->head_cache_bytes);
    ledger->recent = journals_cache_new(journals, options->head_cache_bytes / RECENT_SHARE);
    ledger->kept = journals_cache_new(journals, KEPT_BUDGET_BYTES);
    ledger->safeguards = safeguards_projection_new(journals);
    pthread_mutex_init(&ledger->observers_mutex, NULL);
    return ledger;
}

struct ledger *ledger_new(const struct ledger_options *options)
{
    struct ledger *ledger =
        ledger_over(options, journals_new(options->store, options->clock, options->wait_ms));

    ledger->owns_journals = true;
    ledger->waiting = journals_cache_new(ledger->journals, KEPT_BUDGET_BYTES);
    journals_use_keys(ledger->journals, options->keys);
    if (options->marker != NULL) {
        journals_watch_mode(ledger->journals, options->marker->mode.kind);
    }
    journals_use_listener(ledger->journals, observers_notify, ledger);
    journals_use_loss_listener(ledger->journals, ledger_handle_loss, ledger);
    if (options->locks != NULL) {
        journals_use_witness(ledger->journals, options->locks, options->store_identity);
        ledger->locks = locks_retrying(options->locks, options->clock, options->wait_ms);
        ledger->locks_probe = locks_probe_new(options->locks);
    }
    return ledger;
}

struct ledger *ledger_new_no_retry(struct ledger *owner)
{
    struct ledger_options options = owner->options;

    options.locks = NULL;
    options.wait_ms = 0;
    options.head_cache_bytes = 0;

    struct ledger *ledger = ledger_over(&options, journals_no_retry(owner->journals));
    ledger->waiting = owner->waiting;
    return ledger;
}

char *ledger_note_prefix(const struct ledger_options *options, const char *topic)
{
    return mem_printf(LOCK_INTERNAL_PREFIX "%s/%.16s/", topic,
                      sha256_to_hex(sha256_of(span_of(options->store_identity))).text);
}

const struct ledger_options *ledger_options_of(const struct ledger *ledger)
{
    return &ledger->options;
}

struct locks *ledger_lock_service(const struct ledger *ledger)
{
    return ledger->locks;
}

struct journals *ledger_journals(const struct ledger *ledger)
{
    return ledger->journals;
}

void ledger_free(struct ledger *ledger)
{
    if (ledger != NULL) {
        locks_probe_free(ledger->locks_probe);
        locks_free(ledger->locks);
        cache_free(ledger->head_bodies);
        cache_free(ledger->recent);
        cache_free(ledger->kept);
        cache_free(ledger->owns_journals ? ledger->waiting : NULL);
        projection_free(ledger->safeguards);
        journals_free(ledger->owns_journals ? ledger->journals : NULL);
        pthread_mutex_destroy(&ledger->observers_mutex);
        free(ledger);
    }
}

static enum status probe_store(struct ledger *ledger, struct error *err)
{
    struct marker marker;
    enum status status =
        marker_open(ledger->options.store, MARKER_READ, ledger->options.clock, &marker, err);

    if (status == ST_OK && marker.mode.kind == STORE_CLOSED) {
        status = mode_check_primary(STORE_CLOSED, err);
    }
    if (status == ST_OK) {
        status = encryption_check(ledger->options.store, ledger->options.keys, err);
    }
    return status == ST_OK ? ST_OK : error_wrap(err, ST_UNAVAILABLE, "the store is not ready");
}

enum status ledger_locks_ready(struct ledger *ledger, int64_t wait_ms, struct error *err)
{
    if (ledger->locks_probe != NULL &&
        locks_probe_check(ledger->locks_probe, wait_ms, err) != ST_OK) {
        return error_wrap(err, ST_UNAVAILABLE, "the locks are not ready");
    }
    return ST_OK;
}

/* Allows PROBES_IN_A_ROW, and then one for each PROBE_EVERY_MS. */
static bool take_turn_to_probe(struct ledger *ledger)
{
    int64_t now_ms = clock_steady_ms(ledger->options.clock);
    int64_t spent_ms = MAX(ledger->probes_spent_until_ms, now_ms);
    bool has_turn = spent_ms - now_ms < (int64_t)PROBES_IN_A_ROW * PROBE_EVERY_MS;

    if (has_turn) {
        ledger->probes_spent_until_ms = spent_ms + PROBE_EVERY_MS;
    }
    return has_turn;
}

enum status ledger_store_ready(struct ledger *ledger, struct error *err)
{
    if (ledger->was_ready && !take_turn_to_probe(ledger)) {
        return ST_OK;
    }
    /* Anybody may ask, and a crowd must not get a sound node taken out of service. */
    if (!wait_limit_enter(&ledger->probing)) {
        return ledger->was_ready
                   ? ST_OK
                   : error_set(err, ST_UNAVAILABLE, "checks are queued, and the last did not pass");
    }
    enum status status = probe_store(ledger, err);
    ledger->was_ready = status == ST_OK;
    wait_limit_leave(&ledger->probing);
    return status;
}
