#include "lockd/checkup.h"

#include "base/random.h"

enum {
    TRIAL_TTL_MS = 60 * 1000
};

static enum status try_lock(struct locks *locks, const char *name, struct error *err)
{
    struct lock_key ours = {name, "doctor"};
    struct lock_key rival = {name, "rival"};
    SCOPED(lock) holder = {0};
    enum status status = locks_take(locks, ours, "{}", TRIAL_TTL_MS, &holder, err);

    if (status != ST_OK) {
        return error_wrap(err, status, "take a lock");
    }
    status = locks_take(locks, rival, "{}", TRIAL_TTL_MS, &holder, err);
    if (status == ST_OK) {
        return error_set(err, ST_FAILED, "one lock was granted twice");
    }
    if (status == ST_LOCKED) {
        status = locks_release(locks, ours, LOCK_RELEASE_ALWAYS, err);
    }
    return status == ST_OK ? ST_OK : error_wrap(err, status, "hold and release a lock");
}

void locks_checkup(struct locks *locks, struct findings *findings)
{
    char id[RANDOM_ID_SIZE];
    struct error err;

    random_id(id);
    /* No state's name has the segment "-". */
    SCOPED_FREE char *name = mem_printf("-/doctor/%s", id);
    if (locks_ping(locks, &err) != ST_OK) {
        findings_add(findings, FINDING_FAILURE, "locks.ping",
                     "Check --locks and its password, and that it names a primary that runs.", "%s",
                     err.message);
    } else if (try_lock(locks, name, &err) != ST_OK) {
        findings_add(findings, FINDING_FAILURE, "locks.take",
                     "Check that the lock service has room, and lets this user write.", "%s",
                     err.message);
    } else {
        findings_add(findings, FINDING_OK, "locks.take", NULL,
                     "%s granted a lock, refused it to a second taker, and released it",
                     locks_location(locks));
    }
    locks_inspect(locks, findings);
}
