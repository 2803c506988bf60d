/* Fails call 1 to the store or the locks, then call 2, until no fault fires: before and after the
 * call takes effect, once and for good, on a warm and on a cold node. */
#include <string.h>

#include "base/text.h"
#include "tests/support/site.h"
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

#define STATE(serial, mark)                                                                        \
    "{\"version\":4,\"serial\":" #serial                                                           \
    ",\"lineage\":\"a\",\"outputs\":{\"mark\":{\"value\":\"" mark "\"}},"                          \
    "\"resources\":[{\"type\":\"t\",\"name\":\"" mark "\",\"instances\":[{}]}]}"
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

struct trial {
    struct site *site;
    const struct operation *operation;
    char name[32];
    char label[128];
};

#define check(trial, condition)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s: not so: %s", (trial)->label, #condition);                                \
        }                                                                                          \
    } while (0)

static unsigned call(struct trial *trial, const char *method, const char *target, const char *body)
{
    int at = (int)strcspn(target, "@");
    SCOPED_FREE char *filled = mem_printf("%.*s%s%s", at, target, trial->name, target + at + 1);

    return site_call(trial->site, method, filled, body);
}

static void prepare(struct trial *trial)
{
    const struct outcome *before = &trial->operation->before;

    if (before->versions > 0) {
        check(trial, call(trial, "POST", "/state/@", STATE(1, "one")) == 200);
        check(trial, call(trial, "POST", "/state/@", STATE(2, "two")) == 200);
        if (before->versions > 2) {
            check(trial, call(trial, "POST", "/state/@", STATE(3, "three")) == 200);
        }
        check(trial, call(trial, "POST", "/state/@", STATE(1, "kept")) == 409);
    }
    if (before->holder != NULL) {
        check(trial, call(trial, "LOCK", "/state/@", LOCK_A) == 200);
    }
}

static int count_rows(struct trial *trial, const char *target, const char *key)
{
    unsigned status = call(trial, "GET", target, NULL);

    check(trial, status == 200 || status == 404);
    return (int)json_array_size(json_object_get(trial->site->json, key));
}

static bool state_is(struct trial *trial, const struct outcome *outcome)
{
    unsigned status = call(trial, "GET", "/state/@", NULL);
    bool same =
        outcome->mark == NULL
            ? status == 404
            : text_equals(site_member(trial->site, "outputs.mark.value").text, outcome->mark);

    return same && count_rows(trial, "/v1/states/@/-/versions", "versions") == outcome->versions;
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
    return count_rows(trial, "/v1/states/@/-/events", "events");
}

static void check_done(struct trial *trial)
{
    const struct outcome *after = &trial->operation->after;

    check(trial, state_is(trial, after));
    check(trial, holder_is(trial, after));
    if (trial->operation->removes != NULL) {
        check(trial, call(trial, "GET", trial->operation->removes, NULL) == 410);
    }
}

/* The old or the new state, and a client's retry finishes the job exactly once. */
static void check_cut_short(struct trial *trial, bool only_locks_failed)
{
    const struct operation *operation = trial->operation;
    int kept = count_rows(trial, "/v1/states/@/-/refusals", "refusals") - operation->before.events;

    check(trial, state_is(trial, &operation->before) || state_is(trial, &operation->after));
    check(trial, holder_is(trial, &operation->before) || holder_is(trial, &operation->after));
    check(trial, kept == 1 || !(only_locks_failed && operation->kept_if_locks_fail));
    if (operation->removes != NULL && call(trial, "GET", operation->removes, NULL) != 200) {
        check(trial, count_events(trial) == operation->after.events);
    }

    unsigned status = call(trial, operation->method, operation->target, operation->body);
    check(trial, status == operation->status ||
                     text_equals(site_member(trial->site, "error").text, "head_moved"));
    check_done(trial);
    if (operation->kept_if_locks_fail) {
        check(trial, count_rows(trial, "/v1/states/@/-/refusals", "refusals") <=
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
    unsigned status = call(trial, operation->method, operation->target, operation->body);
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

static unsigned rename_call(struct trial *trial, const char *from, const char *to)
{
    SCOPED_FREE char *target = mem_printf("/v1/states/%s/%s/-/rename", trial->name, from);
    SCOPED_FREE char *body = mem_printf("{\"to\":\"%s/%s\"}", trial->name, to);

    return site_call(trial->site, "POST", target, body);
}

/* The state is @/a, and is to become @/b. If it goes back, it was @/b before. */
static void prepare_rename(struct trial *trial, bool goes_back)
{
    const char *address = goes_back ? "/state/@/b" : "/state/@/a";

    check(trial, call(trial, "POST", address, STATE(1, "one")) == 200);
    check(trial, call(trial, "POST", address, STATE(2, "two")) == 200);
    check(trial, call(trial, "POST", address, STATE(1, "kept")) == 409);
    check(trial, !goes_back || rename_call(trial, "b", "a") == 200);
    check(trial, call(trial, "POST", "/v1/states/@/a/-/workspace", "{\"tags\":[\"web\"]}") == 200);
}

static bool reads_mark(struct trial *trial, const char *target, const char *mark)
{
    return call(trial, "GET", target, NULL) == 200 &&
           text_equals(site_member(trial->site, "outputs.mark.value").text, mark);
}

static void check_renamed(struct trial *trial, bool goes_back)
{
    check(trial, reads_mark(trial, "/state/@/b", "two"));
    check(trial, reads_mark(trial, "/state/@/b?version=1", "one"));
    check(trial, reads_mark(trial, "/v1/states/@/b/-/refusals/1/body", "kept"));
    check(trial, count_rows(trial, "/v1/states/@/b/-/versions", "versions") == 3 + goes_back);
    check(trial, count_rows(trial, "/v1/states/@/b/-/events", "events") == 2 + goes_back);
    check(trial, call(trial, "GET", "/v1/states/@/b/-/workspace", NULL) == 200 &&
                     strstr(buf_text(&trial->site->answer.body), "web") != NULL);
    check(trial, call(trial, "GET", "/v1/states/@/a/-/workspace", NULL) == 410);
    check(trial, call(trial, "GET", "/state/@/a", NULL) == 307);
    for (int i = 0; i < 2; i++) {
        SCOPED_FREE char *target =
            mem_printf("/v1/verify?journal=states/@%%252F%c/versions", "ab"[i]);

        check(trial, call(trial, "GET", target, NULL) == 200);
        check(trial, json_array_size(json_object_get(trial->site->json, "findings")) == 0);
    }
    check(trial, call(trial, "GET", "/state/@/a?version=1", NULL) == 410);
}

/* Before any node can finish it, clients find the state under one name at most, and take neither
 * name for an empty state unless nothing has happened. */
static void check_rename_cut_short(struct trial *trial)
{
    unsigned old_status = call(trial, "GET", "/state/@/a", NULL);
    unsigned new_status = call(trial, "GET", "/state/@/b", NULL);

    check(trial, old_status == 200 || old_status == 307);
    check(trial, old_status == 200
                     ? new_status != 200 || call(trial, "GET", "/state/@/a", NULL) == 307
                     : new_status != 404);
}

static bool run_rename_trial(struct trial *trial, struct faults faults, bool goes_back)
{
    unsigned nth = faults.nth;
    struct site *site = trial->site;

    snprintf(trial->name, sizeof(trial->name), "s%u", nth);
    snprintf(trial->label, sizeof(trial->label), "rename%s, %s %u failing %s it acts, %s",
             goes_back ? " back" : "", faults.only_writes ? "write" : "call", nth,
             faults.after_effect ? "after" : "before", faults.for_good ? "for good" : "once");
    prepare_rename(trial, goes_back);
    site->faults = faults;
    unsigned status = rename_call(trial, "a", "b");
    bool fired = site->faults.fired;

    site->faults = (struct faults){0};
    site_switch(site);
    if (status != 200) {
        check(trial, fired && status == 503);
        check_rename_cut_short(trial);
        site->time.now_ms += 60000;
        /* Whichever name a client comes to, its request finishes what was begun. */
        call(trial, "GET", nth % 2 == 0 ? "/state/@/a" : "/state/@/b", NULL);
        if (call(trial, "GET", "/state/@/a", NULL) == 200) {
            check(trial, reads_mark(trial, "/state/@/a?version=1", "one"));
            check(trial, rename_call(trial, "a", "b") == 200);
        }
    }
    check_renamed(trial, goes_back);
    return fired;
}

/* A service that fails for good before each call in turn gives every point at which a node can die.
 * A rename lists the consumers among all states, so each trial has a store of its own. */
static void sweep_rename(void **state)
{
    const struct {
        bool only_writes, after_effect, for_good, goes_back;
    } modes[] = {
        {.for_good = true},
        {.only_writes = true, .after_effect = true},
        {.only_writes = true, .after_effect = true, .for_good = true},
        {.only_writes = true, .for_good = true, .goes_back = true},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        bool fired = true;

        for (unsigned nth = 1; fired; nth++) {
            void *site = NULL;

            site_setup(&site);
            struct trial trial = {.site = site};
            trial.site->ledger_options.wait_ms = 100;
            site_restart(site);
            struct faults faults = {.nth = nth,
                                    .only_writes = modes[i].only_writes,
                                    .after_effect = modes[i].after_effect,
                                    .for_good = modes[i].for_good};
            fired = run_rename_trial(&trial, faults, modes[i].goes_back);
            check(&trial, fired || nth > 1);
            site_teardown(&site);
        }
    }
}

#define MOVE_ONE(trial)                                                                            \
    call(trial, "POST", "/v1/states/@/-/move", "{\"address\":\"t.one\",\"to\":\"to\"}")

/* 1 if a client finds the resource there, 0 if it does not, and -1 if it is refused. */
static int find_moved(struct trial *trial, const char *target)
{
    unsigned status = site_call(trial->site, "GET", target, NULL);

    check(trial, status == 200 || status == 404 || status == 503);
    return status == 503 ? -1
                         : strstr(buf_text(&trial->site->answer.body), "\"name\":\"one\"") != NULL;
}

enum move_target {
    TARGET_NEW,
    TARGET_EXISTS,
    TARGET_WRITTEN_AFTER_CRASH
};

static void check_move_cut_short(struct trial *trial, enum move_target target)
{
    /* Unless the dead node gave its locks back, nobody can finish the move yet. */
    int in_to = find_moved(trial, "/state/to");
    int in_from = find_moved(trial, "/state/from");

    check(trial, in_to >= 0 && (in_from < 0 || in_from + find_moved(trial, "/state/to") == 1));
    trial->site->time.now_ms += 60000;
    if (target == TARGET_WRITTEN_AFTER_CRASH && find_moved(trial, "/state/to") == 0) {
        check(trial, site_call(trial->site, "POST", "/state/to", STATE(5, "later")) == 200);
        check(trial, find_moved(trial, "/state/from") == 1 && find_moved(trial, "/state/to") == 0);
    } else if (in_from < 0) {
        check(trial, find_moved(trial, "/state/from") == 0 && find_moved(trial, "/state/to") == 1);
    }
    check(trial, MOVE_ONE(trial) == 200);
}

static bool run_move_trial(struct trial *trial, struct faults faults, enum move_target target)
{
    struct site *site = trial->site;

    snprintf(trial->label, sizeof(trial->label),
             "move to target %d, call %u failing %s it acts, %s", (int)target, faults.nth,
             faults.after_effect ? "after" : "before", faults.for_good ? "for good" : "once");
    check(trial, site_call(site, "POST", "/state/from", STATE(1, "one")) == 200);
    check(trial,
          target == TARGET_NEW || site_call(site, "POST", "/state/to", STATE(1, "two")) == 200);
    site->faults = faults;
    unsigned status = MOVE_ONE(trial);
    bool fired = site->faults.fired;

    site->faults = (struct faults){0};
    site_switch(site);
    if (status != 200) {
        check(trial, fired && status == 503);
        check_move_cut_short(trial, target);
    }
    check(trial, find_moved(trial, "/state/from") == 0 && find_moved(trial, "/state/to") == 1);
    check(trial, json_array_size(json_object_get(site->json, "resources")) ==
                     (target == TARGET_NEW ? 1 : 2));
    return fired;
}

/* The first move raises the store's format, so each trial has a store of its own. */
static void sweep_move(void **state)
{
    (void)state;
    for (unsigned mode = 0; mode < 8; mode++) {
        /* After a single fault the move succeeds, so one kind of target is enough for those. A
         * failed read leaves what the write before it left, so only the first mode fails those too.
         */
        struct faults faults = {
            .only_writes = mode > 0, .after_effect = mode % 2, .for_good = mode < 6};

        for (bool fired = true; fired;) {
            void *site = NULL;

            site_setup(&site);
            struct trial trial = {.site = site, .name = "from"};
            trial.site->ledger_options.wait_ms = 100;
            site_restart(site);
            faults.nth++;
            fired = run_move_trial(&trial, faults, (enum move_target)(mode / 2 % 3));
            check(&trial, fired || faults.nth > 1);
            site_teardown(&site);
        }
    }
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
    struct CMUnitTest tests[COUNT_OF(operations) + 2];

    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        tests[i] = (struct CMUnitTest){.name = operations[i].name,
                                       .test_func = sweep,
                                       .initial_state = (void *)&operations[i]};
    }
    tests[COUNT_OF(operations)] = (struct CMUnitTest)cmocka_unit_test(sweep_rename);
    tests[COUNT_OF(operations) + 1] = (struct CMUnitTest)cmocka_unit_test(sweep_move);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
