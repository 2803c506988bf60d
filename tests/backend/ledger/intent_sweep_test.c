/* The fault sweep for the changes to two states: each call of a rename and of a move fails in turn.
 */
#include <string.h>

#include "base/text.h"
#include "tests/support/trial.h"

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

    check(trial, trial_call(trial, "POST", address, STATE(1, "one")) == 200);
    check(trial, trial_call(trial, "POST", address, STATE(2, "two")) == 200);
    check(trial, trial_call(trial, "POST", address, STATE(1, "kept")) == 409);
    check(trial, !goes_back || rename_call(trial, "b", "a") == 200);
    check(trial,
          trial_call(trial, "POST", "/v1/states/@/a/-/workspace", "{\"tags\":[\"web\"]}") == 200);
}

static bool reads_mark(struct trial *trial, const char *target, const char *mark)
{
    return trial_call(trial, "GET", target, NULL) == 200 &&
           text_equals(site_member(trial->site, "outputs.mark.value").text, mark);
}

static void check_renamed(struct trial *trial, bool goes_back)
{
    check(trial, reads_mark(trial, "/state/@/b", "two"));
    check(trial, reads_mark(trial, "/state/@/b?version=1", "one"));
    check(trial, reads_mark(trial, "/v1/states/@/b/-/refusals/1/body", "kept"));
    check(trial, trial_count_rows(trial, "/v1/states/@/b/-/versions", "versions") == 3 + goes_back);
    check(trial, trial_count_rows(trial, "/v1/states/@/b/-/events", "events") == 2 + goes_back);
    check(trial, trial_call(trial, "GET", "/v1/states/@/b/-/workspace", NULL) == 200 &&
                     strstr(buf_text(&trial->site->answer.body), "web") != NULL);
    check(trial, trial_call(trial, "GET", "/v1/states/@/a/-/workspace", NULL) == 410);
    check(trial, trial_call(trial, "GET", "/state/@/a", NULL) == 307);
    for (int i = 0; i < 2; i++) {
        SCOPED_FREE char *target =
            mem_printf("/v1/verify?journal=states/@%%252F%c/versions", "ab"[i]);

        check(trial, trial_call(trial, "GET", target, NULL) == 200);
        check(trial, json_array_size(json_object_get(trial->site->json, "findings")) == 0);
    }
    check(trial, trial_call(trial, "GET", "/state/@/a?version=1", NULL) == 410);
}

/* Before any node can finish it, clients find the state under one name at most, and take neither
 * name for an empty state unless nothing has happened. */
static void check_rename_cut_short(struct trial *trial)
{
    unsigned old_status = trial_call(trial, "GET", "/state/@/a", NULL);
    unsigned new_status = trial_call(trial, "GET", "/state/@/b", NULL);

    check(trial, old_status == 200 || old_status == 307);
    check(trial, old_status == 200
                     ? new_status != 200 || trial_call(trial, "GET", "/state/@/a", NULL) == 307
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
        trial_call(trial, "GET", nth % 2 == 0 ? "/state/@/a" : "/state/@/b", NULL);
        if (trial_call(trial, "GET", "/state/@/a", NULL) == 200) {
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
    trial_call(trial, "POST", "/v1/states/@/-/move", "{\"address\":\"t.one\",\"to\":\"to\"}")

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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(sweep_rename),
                                       cmocka_unit_test(sweep_move)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
