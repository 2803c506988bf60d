/* Cuts the power under the file drivers. This program takes the place of fsync, so it knows what is
 * durable. At each cut it builds what would survive, opens that, and compares it with what the
 * driver has promised. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "backend/store/file/file.h"
#include "base/file.h"
#include "lockd/file.h"
#include "tests/support/disk_model.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

#define HOME "/var/data"
#define NOTHING "(nothing)"

enum {
    PROMISES_MAX = 16
};

struct promise {
    char *key;
    char *value;             /* What was last acknowledged or served. */
    struct strings attempts; /* What was tried since, and so may be found instead. */
};

struct workload {
    void (*run)(void);
    /* What a restarted server finds, for the caller to free. */
    char *(*find)(const char *home, const char *key);
};

struct plan {
    const struct workload *workload;
    mode_t ignored; /* S_IFREG or S_IFDIR: their fsync does nothing. */
    int upset;      /* The number of the fsync that is upset, from 1; or 0. */
    bool fails;     /* That one fails. Otherwise it stalls. */
    /* What another process does after the failure, or during the stall. */
    void (*meanwhile)(const char *key);
};

/* Global, for fsync takes no argument of ours. */
static struct trial {
    struct plan plan;
    struct disk_model *model;
    char *home;
    const char *busy_key;
    bool cutting;
    int syncs;
    int breaches;
    struct promise promises[PROMISES_MAX];
    size_t promise_count;
} trial;

static struct promise *promise_for(const char *key)
{
    for (size_t i = 0; i < trial.promise_count; i++) {
        if (strcmp(trial.promises[i].key, key) == 0) {
            return &trial.promises[i];
        }
    }
    assert_true(trial.promise_count < PROMISES_MAX);
    trial.promises[trial.promise_count] =
        (struct promise){.key = mem_strdup(key), .value = mem_strdup(NOTHING)};
    return &trial.promises[trial.promise_count++];
}

static void check_survivor(uint64_t lucky)
{
    char *top = scratch_new();
    SCOPED_FREE char *home = mem_printf("%s" HOME, top);

    disk_model_cut(trial.model, lucky, top);
    for (size_t i = 0; i < trial.promise_count; i++) {
        const struct promise *promise = &trial.promises[i];
        SCOPED_FREE char *found = trial.plan.workload->find(home, promise->key);

        if (strcmp(found, promise->value) != 0 && !strings_contain(&promise->attempts, found)) {
            trial.breaches++;
            if (trial.plan.ignored == 0) {
                print_error("after fsync %d (%d upset), %s holds \"%s\", not \"%s\"\n", trial.syncs,
                            trial.plan.upset, promise->key, found, promise->value);
            }
        }
    }
    scratch_free(top);
}

static void cut_power(void)
{
    /* No unsynced name survives, all do, or those of some folders do. */
    static const uint64_t luck[] = {0, UINT64_MAX, 0x5555555555555555, 0xaaaaaaaaaaaaaaaa};

    trial.cutting = true;
    for (size_t i = 0; i < (trial.plan.upset == 0 ? COUNT_OF(luck) : 1); i++) {
        check_survivor(luck[i]);
    }
    trial.cutting = false;
}

static void attempt(const char *key, const char *value)
{
    strings_add(&promise_for(key)->attempts, span_of(value));
}

static void promised(const char *key, const char *value)
{
    struct promise *promise = promise_for(key);

    if (strcmp(promise->value, value) != 0) {
        free(promise->value);
        promise->value = mem_strdup(value);
        strings_release(&promise->attempts);
    }
    /* Until the upset, the trial is the same as the one without. */
    if (trial.syncs >= trial.plan.upset) {
        cut_power();
    }
}

static void interfere(void)
{
    if (trial.plan.meanwhile != NULL && trial.busy_key != NULL) {
        trial.plan.meanwhile(trial.busy_key);
    }
}

int fsync(int fd)
{
    struct stat info;

    if (trial.model == NULL || trial.cutting) {
        return 0;
    }
    if (trial.plan.upset == 0) {
        cut_power();
    }
    if (++trial.syncs == trial.plan.upset) {
        if (trial.plan.fails) {
            errno = EIO;
            return -1;
        }
        interfere();
    }
    if (fstat(fd, &info) == 0 && (info.st_mode & S_IFMT) != trial.plan.ignored) {
        disk_model_sync(trial.model, fd);
    }
    return 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

int syncfs(int fd)
{
    (void)fd;
    if (trial.model != NULL && !trial.cutting) {
        disk_model_sync_all(trial.model);
    }
    return 0;
}

/* Returns how many promises were broken. */
static int run_trial(struct plan plan, int *syncs)
{
    char *top = scratch_new();

    trial = (struct trial){
        .plan = plan, .model = disk_model_new(top), .home = mem_printf("%s" HOME, top)};
    plan.workload->run();
    for (size_t i = 0; i < trial.promise_count; i++) {
        free(trial.promises[i].key);
        free(trial.promises[i].value);
        strings_release(&trial.promises[i].attempts);
    }
    disk_model_free(trial.model);
    trial.model = NULL;
    free(trial.home);
    scratch_free(top);
    *syncs = trial.syncs;
    return trial.breaches;
}

/* Whether the call met the planned failure, and is to be made again. */
static bool failed(enum status status)
{
    if (status != ST_UNAVAILABLE) {
        return false;
    }
    assert_true(trial.plan.fails && trial.syncs == trial.plan.upset);
    interfere();
    return true;
}

static struct store *open_store(bool make)
{
    struct store *store = NULL;
    struct error err;

    while (failed(store_file_open(trial.home, make, &store, &err))) {
    }
    assert_non_null(store);
    return store;
}

static void create_object(struct store *store, const char *key, const char *body)
{
    SCOPED_FREE char *path = mem_printf("%s/%s", trial.home, key);
    SCOPED(buf) taken = {0};
    struct error err;
    enum status status;

    attempt(key, body);
    do {
        status = store_create(store, key, span_of(body), &err);
    } while (failed(status));
    if (status != ST_OK) {
        /* Read behind the driver's back, for `get` would itself make it durable. */
        assert_int_equal(status, ST_EXISTS);
        assert_int_equal(file_read(path, SIZE_MAX, &taken, &err), ST_OK);
    }
    promised(key, status == ST_OK ? body : buf_text(&taken));
}

static void replace_object(struct store *store, const char *key, const char *body)
{
    SCOPED(store_object) old = {0};
    struct error err;
    enum status status;

    do {
        assert_int_equal(store_get(store, key, STORE_WHOLE, &old, &err), ST_OK);
        attempt(key, body);
        status = store_replace(store, key, old.tag, span_of(body), &err);
    } while (failed(status));
    assert_int_equal(status, ST_OK);
    promised(key, body);
}

static void write_objects(void)
{
    static const char *const keys[] = {"marker", "states/a/1", "states/a/2", "states/b/1"};
    struct store *store = open_store(true);

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        trial.busy_key = keys[i];
        create_object(store, keys[i], keys[i]);
    }
    trial.busy_key = keys[1];
    replace_object(store, keys[1], "purged");
    store_free(store);
}

static char *find_object(const char *home, const char *key)
{
    SCOPED(store_object) object = {0};
    struct store *store = NULL;
    struct error err;
    enum status status = store_file_open(home, false, &store, &err);

    if (status == ST_OK) {
        status = store_get(store, key, STORE_WHOLE, &object, &err);
    }
    store_free(store);
    return mem_strdup(status == ST_OK       ? buf_text(&object.bytes)
                      : status == ST_ABSENT ? NOTHING
                                            : err.message);
}

static void other_reads(const char *key)
{
    SCOPED_FREE char *found = find_object(trial.home, key);

    promised(key, found);
}

static void other_sweeps_and_reads(const char *key)
{
    SCOPED_FREE char *scratch = mem_printf("%s/.tmp", trial.home);

    file_sweep(AT_FDCWD, scratch);
    other_reads(key);
}

static void other_creates(const char *key)
{
    struct store *store = open_store(false);

    create_object(store, key, "a rival's");
    store_free(store);
}

static void other_creates_beside(const char *key)
{
    SCOPED_FREE char *beside = mem_printf("%s0", key);

    other_creates(beside);
}

static void write_into_unsynced_folders(void)
{
    SCOPED_FREE char *parent = file_folder(trial.home);
    SCOPED_FREE char *states = mem_printf("%s/states", trial.home);

    assert_int_equal(mkdir(parent, 0700), 0);
    assert_int_equal(mkdir(trial.home, 0700), 0);
    assert_int_equal(mkdir(states, 0700), 0);
    other_creates("states/1");
}

enum lock_step {
    TAKE,
    SET_BASE,
    RELEASE
};

static void change_lock(struct locks *locks, struct lock_key key, enum lock_step step)
{
    SCOPED_FREE char *value = step == RELEASE
                                  ? mem_strdup(NOTHING)
                                  : mem_printf("%s %d", key.id, step == TAKE ? LOCK_NO_BASE : 7);
    SCOPED(lock) holder = {0};
    struct error err;
    enum status status;

    attempt(key.name, value);
    do {
        status = step == TAKE       ? locks_take(locks, key, "info", 0, &holder, &err)
                 : step == SET_BASE ? locks_set_base(locks, key, 7, 0, &holder, &err)
                                    : locks_release(locks, key, LOCK_RELEASE_ALWAYS, &err);
    } while (failed(status));
    assert_true(status == ST_OK || (status == ST_ABSENT && step == RELEASE));
    promised(key.name, value);
}

static void write_locks(void)
{
    struct locks *locks = NULL;
    struct error err;

    while (failed(locks_file_open(trial.home, &system_clock, &locks, &err))) {
    }
    assert_non_null(locks);
    change_lock(locks, (struct lock_key){"a", "first"}, TAKE);
    change_lock(locks, (struct lock_key){"b", "other"}, TAKE);
    change_lock(locks, (struct lock_key){"a", "first"}, SET_BASE);
    change_lock(locks, (struct lock_key){"a", "first"}, RELEASE);
    change_lock(locks, (struct lock_key){"a", "second"}, TAKE);
    locks_free(locks);
}

static char *find_lock(const char *home, const char *name)
{
    SCOPED(lock) holder = {0};
    struct locks *locks = NULL;
    struct error err;

    assert_int_equal(locks_file_open(home, &system_clock, &locks, &err), ST_OK);
    enum status status = locks_get(locks, name, &holder, &err);
    locks_free(locks);
    return status == ST_OK ? mem_printf("%s %d", holder.id, (int)holder.base)
                           : mem_strdup(status == ST_ABSENT ? NOTHING : err.message);
}

static const struct workload objects = {write_objects, find_object};
static const struct workload inherited = {write_into_unsynced_folders, find_object};
static const struct workload held_locks = {write_locks, find_lock};

static int breaches_of(const struct workload *workload, mode_t ignored)
{
    int syncs = 0;

    return run_trial((struct plan){.workload = workload, .ignored = ignored}, &syncs);
}

/* Upsets fsync 1, then fsync 2, until there is none left. */
static void upset_each_sync(struct plan plan)
{
    int syncs = 0;

    do {
        plan.upset++;
        assert_int_equal(run_trial(plan, &syncs), 0);
    } while (syncs >= plan.upset);
    assert_true(plan.upset > 10);
}

static void acknowledged_objects_survive_whole(void **state)
{
    (void)state;
    assert_int_equal(breaches_of(&objects, 0), 0);
}

static void folders_that_a_dead_process_made_are_synced(void **state)
{
    (void)state;
    assert_int_equal(breaches_of(&inherited, 0), 0);
}

static void what_others_learn_of_a_stalled_write_survives(void **state)
{
    (void)state;
    upset_each_sync((struct plan){.workload = &objects, .meanwhile = other_sweeps_and_reads});
    upset_each_sync((struct plan){.workload = &objects, .meanwhile = other_creates});
    upset_each_sync((struct plan){.workload = &objects, .meanwhile = other_creates_beside});
}

static void what_is_learnt_of_a_failed_write_survives(void **state)
{
    void (*const others[])(const char *) = {NULL, other_reads, other_sweeps_and_reads};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        upset_each_sync((struct plan){.workload = &objects, .fails = true, .meanwhile = others[i]});
    }
}

static void acknowledged_locks_and_unlocks_survive(void **state)
{
    (void)state;
    assert_int_equal(breaches_of(&held_locks, 0), 0);
    upset_each_sync((struct plan){.workload = &held_locks, .fails = true});
}

static void an_ignored_fsync_is_caught(void **state)
{
    (void)state;
    assert_true(breaches_of(&objects, S_IFREG) > 0);
    assert_true(breaches_of(&objects, S_IFDIR) > 0);
    assert_true(breaches_of(&held_locks, S_IFREG) > 0);
    assert_true(breaches_of(&held_locks, S_IFDIR) > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(acknowledged_objects_survive_whole),
        cmocka_unit_test(folders_that_a_dead_process_made_are_synced),
        cmocka_unit_test(what_others_learn_of_a_stalled_write_survives),
        cmocka_unit_test(what_is_learnt_of_a_failed_write_survives),
        cmocka_unit_test(acknowledged_locks_and_unlocks_survive),
        cmocka_unit_test(an_ignored_fsync_is_caught),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
