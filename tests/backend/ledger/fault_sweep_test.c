/* Fails call 1 to the store or the locks, then call 2, until no fault fires: before and after the
 * call takes effect, once and for good, on a warm and on a cold node. */
#include <string.h>

#include "base/text.h"
#include "tests/support/trial.h"
#include "tests/support/unit.h"

/* What a cold node finds. */
struct outcome {
    const char *mark; /* The current state's; NULL if there is none. */
    int versions;
    int events;
    const char *holder; /* NULL if nobody is. */
};

struct operation {
    const char *name;
    const char *method;
    const char *target; /* '@' stands for the state's name. */
    const char *body;
    unsigned status;
    struct outcome before;
    struct outcome after;
    bool kept_if_locks_fail;
    const char *removes; /* The address of a body that is gone afterwards, or NULL. */
};

#define LOCK_A "{\"ID\":\"A\",\"Operation\":\"OperationTypeApply\",\"Who\":\"me@here\"}"
#define FREE                                                                                       \
    {                                                                                              \
        "two", 2, 1, NULL                                                                          \
    }
#define LOCKED                                                                                     \
    {                                                                                              \
        "two", 2, 1, "A"                                                                           \
    }

/* clang-format off */
static const struct operation operations[] = {
    {"read", "GET", "/state/@", NULL, 200, FREE, FREE, false, NULL},
    {"first write", "POST", "/state/@", STATE(1, "new"), 200, {NULL, 0, 0, NULL}, {"new", 1, 0, NULL}, true, NULL},
    {"write", "POST", "/state/@?ID=A", STATE(3, "new"), 200, LOCKED, {"new", 3, 1, "A"}, true, NULL},
    {"refused write", "POST", "/state/@", STATE(2, "new"), 409, FREE, {"two", 2, 2, NULL}, true, NULL},
    {"rollback", "POST", "/v1/states/@/-/rollback", "{\"version\":1,\"expect\":2}", 200, FREE, {"one", 3, 1, NULL}, false, NULL},
    {"adopt", "POST", "/v1/states/@/-/adopt", "{\"refusal\":1,\"expect\":2}", 200, FREE, {"kept", 3, 1, NULL}, false, NULL},
    {"undo", "POST", "/v1/states/@/-/undo", "{\"expect\":2}", 200, FREE, {"one", 3, 1, NULL}, false, NULL},
    {"restore", "POST", "/v1/states/@/-/restore", "{\"address\":\"t.one\",\"version\":1,\"expect\":2}", 200, FREE, {"two", 3, 1, NULL}, false, NULL},
    {"merge", "POST", "/v1/states/@/-/merge", "{\"refusal\":1,\"ours\":[\"t.two\"],\"theirs\":[\"t.kept\",\"output.mark\"],\"expect\":2}", 200, FREE, {"kept", 3, 1, NULL}, false, NULL},
    {"revert", "POST", "/v1/states/@/-/revert", "{\"version\":2,\"expect\":2}", 200, FREE, {"one", 3, 1, NULL}, false, NULL},
    {"delete", "DELETE", "/state/@", NULL, 200, FREE, {NULL, 3, 1, NULL}, false, NULL},
    {"first import", "POST", "/v1/states/@/-/import?source=s&id=1&expect=0", STATE(7, "new"), 200, {NULL, 0, 0, NULL}, {"new", 1, 0, NULL}, false, NULL},
    {"forced import", "POST", "/v1/states/@/-/import?source=s&id=1&expect=2&force=true", STATE(1, "new"), 200, FREE, {"new", 3, 1, NULL}, false, NULL},
    {"imported delete", "DELETE", "/v1/states/@/-/import?source=s&id=1&expect=2&force=true", NULL, 200, FREE, {NULL, 3, 1, NULL}, false, NULL},
    {"purge", "POST", "/v1/states/@/-/purge", "{\"version\":1}", 200, FREE, {"two", 2, 2, NULL}, false, "/state/@?version=1"},
    {"purge of a refusal", "POST", "/v1/states/@/-/purge", "{\"refusal\":1}", 200, FREE, {"two", 2, 2, NULL}, false, "/v1/states/@/-/refusals/1/body"},
    {"prune", "POST", "/v1/states/@/-/prune", "{\"keep_versions\":1}", 200, {"three", 3, 1, NULL}, {"three", 3, 2, NULL}, false, "/state/@?version=1"},
    {"pin", "POST", "/v1/states/@/-/pin", "{\"version\":1}", 200, FREE, {"two", 2, 2, NULL}, false, NULL},
    {"lock", "LOCK", "/state/@", LOCK_A, 200, FREE, LOCKED, false, NULL},
    {"unlock", "UNLOCK", "/state/@", LOCK_A, 200, LOCKED, FREE, false, NULL},
    {"forced unlock", "UNLOCK", "/state/@", NULL, 200, LOCKED, {"two", 2, 2, NULL}, false, NULL},
};
/* clang-format on */

static void prepare(struct trial *trial)
{
    const struct outcome *before = &trial->operation->before;

    if (before->versions > 0) {
        check(trial, trial_call(trial, "POST", "/state/@", STATE(1, "one")) == 200);
        check(trial, trial_call(trial, "POST", "/state/@", STATE(2, "two")) == 200);
        if (before->versions > 2) {
            check(trial, trial_call(trial, "POST", "/state/@", STATE(3, "three")) == 200);
        }
        check(trial, trial_call(trial, "POST", "/state/@", STATE(1, "kept")) == 409);
    }
    if (before->holder != NULL) {
        check(trial, trial_call(trial, "LOCK", "/state/@", LOCK_A) == 200);
    }
}

static bool state_is(struct trial *trial, const struct outcome *outcome)
{
    unsigned status = trial_call(trial, "GET", "/state/@", NULL);
    bool same =
        outcome->mark == NULL
            ? status == 404
            : text_equals(site_member(trial->site, "outputs.mark.value").text, outcome->mark);

    return same &&
           trial_count_rows(trial, "/v1/states/@/-/versions", "versions") == outcome->versions;
}

static bool holder_is(struct trial *trial, const struct outcome *outcome)
{
    SCOPED(lock) lock = {0};
    struct error err;
    enum status status = locks_get(trial->site->locks, trial->name, &lock, &err);

    return outcome->holder == NULL ? status == ST_ABSENT
                                   : text_equals(lock.id, outcome->holder) &&
                                         lock.base == trial->operation->before.versions;
}

static int count_events(struct trial *trial)
{
    return trial_count_rows(trial, "/v1/states/@/-/events", "events");
}

static void check_done(struct trial *trial)
{
    const struct outcome *after = &trial->operation->after;

    check(trial, state_is(trial, after));
    check(trial, holder_is(trial, after));
    if (trial->operation->removes != NULL) {
        check(trial, trial_call(trial, "GET", trial->operation->removes, NULL) == 410);
    }
}

/* The old or the new state, and a client's retry finishes the job exactly once. */
static void check_cut_short(struct trial *trial, bool only_locks_failed)
{
    const struct operation *operation = trial->operation;
    int kept =
        trial_count_rows(trial, "/v1/states/@/-/refusals", "refusals") - operation->before.events;

    check(trial, state_is(trial, &operation->before) || state_is(trial, &operation->after));
    check(trial, holder_is(trial, &operation->before) || holder_is(trial, &operation->after));
    check(trial, kept == 1 || !(only_locks_failed && operation->kept_if_locks_fail));
    if (operation->removes != NULL && trial_call(trial, "GET", operation->removes, NULL) != 200) {
        check(trial, count_events(trial) == operation->after.events);
    }

    unsigned status = trial_call(trial, operation->method, operation->target, operation->body);
    check(trial, status == operation->status ||
                     text_equals(site_member(trial->site, "error").text, "head_moved"));
    check_done(trial);
    if (operation->kept_if_locks_fail) {
        check(trial, trial_count_rows(trial, "/v1/states/@/-/refusals", "refusals") <=
                         operation->before.events + 1);
    } else {
        check(trial, count_events(trial) == operation->after.events);
    }
}

/* Returns whether the fault fired. */
static bool run_trial(struct trial *trial, unsigned nth, bool after_effect, bool for_good,
                      bool cold)
{
    struct site *site = trial->site;
    const struct operation *operation = trial->operation;

    snprintf(trial->name, sizeof(trial->name), "s%u-%d%d%d", nth, after_effect, for_good, cold);
    snprintf(trial->label, sizeof(trial->label), "%s on a %s node, call %u failing %s it acts, %s",
             operation->name, cold ? "cold" : "warm", nth, after_effect ? "after" : "before",
             for_good ? "for good" : "once");
    prepare(trial);
    if (cold) {
        site_restart(site);
    }
    site->faults = (struct faults){.nth = nth, .after_effect = after_effect, .for_good = for_good};
    unsigned status = trial_call(trial, operation->method, operation->target, operation->body);
    bool fired = site->faults.fired;
    bool only_locks_failed = site->faults.down[FAULTY_LOCKS];

    site->faults = (struct faults){0};
    site_restart(site);
    if (for_good) {
        /* What could not be given back lapses. */
        site->time.now_ms += 60000;
    }
    if (status == operation->status) {
        check_done(trial);
        check(trial, count_events(trial) == operation->after.events);
    } else {
        check(trial, fired && for_good && status == 503);
        check_cut_short(trial, only_locks_failed);
    }
    return fired;
}

static void sweep(void **state)
{
    struct trial trial = {.operation = *state};
    void *site = NULL;

    site_setup(&site);
    trial.site = site;
    trial.site->ledger_options.wait_ms = 100;
    site_restart(site);
    for (unsigned mode = 0; mode < 8; mode++) {
        unsigned nth = 1;

        while (run_trial(&trial, nth, mode & 1, mode & 2, mode & 4)) {
            nth++;
        }
        check(&trial, nth > 1);
    }
    site_teardown(&site);
}

int main(void)
{
    struct CMUnitTest tests[COUNT_OF(operations)];

    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        tests[i] = (struct CMUnitTest){.name = operations[i].name,
                                       .test_func = sweep,
                                       .initial_state = (void *)&operations[i]};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
