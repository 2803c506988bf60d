/* What only the file store does. contract_test.c has the rest. */
#include "backend/store/file/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

/* This program takes the place of the calls that need room, so that it can fill the disk. */
static int calls_until_full = -1;
static const struct statfs *pretended_system;

static bool disk_is_full(void)
{
    if (calls_until_full == 0) {
        errno = ENOSPC;
        return true;
    }
    calls_until_full -= calls_until_full > 0;
    return false;
}

ssize_t write(int fd, const void *buf, size_t n)
{
    bool filling = calls_until_full >= 0;

    return disk_is_full() ? -1 : syscall(SYS_write, fd, buf, filling && n > 4 ? 4 : n);
}

int fsync(int fd)
{
    (void)fd;
    return disk_is_full() ? -1 : 0;
}

int syncfs(int fd)
{
    return fsync(fd);
}

int mkdirat(int fd, const char *path, mode_t mode)
{
    return disk_is_full() ? -1 : (int)syscall(SYS_mkdirat, fd, path, mode);
}

int linkat(int fromfd, const char *from, int tofd, const char *to, int flags)
{
    return disk_is_full() ? -1 : (int)syscall(SYS_linkat, fromfd, from, tofd, to, flags);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
    return disk_is_full() ? -1 : (int)syscall(SYS_renameat2, oldfd, old, newfd, new, 0);
}

int fstatfs(int fildes, struct statfs *buf)
{
    if (pretended_system == NULL) {
        return (int)syscall(SYS_fstatfs, fildes, buf);
    }
    *buf = *pretended_system;
    return 0;
}

struct fixture {
    char *top;
    char *root;
    struct buf path;
    struct store *store;
    struct store_object got;
    struct store_page page;
    struct error err;
};

static int setup(void **state)
{
    struct fixture *fx = mem_alloc(sizeof(*fx));

    fx->top = scratch_new();
    fx->root = mem_printf("%s/store", fx->top);
    *state = fx;
    assert_int_equal(store_file_open(fx->root, true, &fx->store, &fx->err), ST_OK);
    assert_int_equal(store_create(fx->store, "v/1", SPAN("first"), &fx->err), ST_OK);
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fx = *state;

    store_free(fx->store);
    store_object_release(&fx->got);
    store_page_release(&fx->page);
    buf_release(&fx->path);
    free(fx->root);
    scratch_free(fx->top);
    free(fx);
    return 0;
}

static const char *path_of(struct fixture *fx, const char *key)
{
    buf_truncate(&fx->path, 0);
    buf_printf(&fx->path, "%s/%s", fx->root, key);
    return buf_text(&fx->path);
}

static enum status get(struct fixture *fx, const char *key)
{
    return store_get(fx->store, key, STORE_WHOLE, &fx->got, &fx->err);
}

static enum status list(struct fixture *fx, const char *folder)
{
    return store_list(fx->store, &(struct store_query){folder, NULL, NULL, 9}, &fx->page, &fx->err);
}

static size_t count_drafts(struct fixture *fx)
{
    glob_t found = {0};

    glob(path_of(fx, ".tmp/.draft-*"), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void opening_and_reading_write_nothing(void **state)
{
    struct fixture *fx = *state;
    struct store *store = NULL;

    assert_int_equal(store_file_open(path_of(fx, "new"), false, &store, &fx->err), ST_ABSENT);
    assert_int_equal(mkdir(path_of(fx, "new"), 0700), 0);
    assert_int_equal(store_file_open(path_of(fx, "new"), false, &store, &fx->err), ST_OK);
    assert_int_equal(store_get(store, "v/1", STORE_WHOLE, &fx->got, &fx->err), ST_ABSENT);
    store_free(store);
    assert_int_equal(rmdir(path_of(fx, "new")), 0);
    assert_int_equal(store_file_open(path_of(fx, "v/1"), false, &store, &fx->err), ST_FAILED);
    assert_int_equal(store_file_open(path_of(fx, "v/1"), true, &store, &fx->err), ST_FAILED);
}

static void expect_only_failures(struct fixture *fx)
{
    assert_int_equal(get(fx, "v/1"), ST_FAILED);
    assert_int_equal(get(fx, "v/2"), ST_FAILED);
    assert_contains(fx->err.message, "removed, replaced or unmounted");
    assert_int_equal(list(fx, "v"), ST_FAILED);
    assert_int_equal(store_create(fx->store, "v/2", SPAN("x"), &fx->err), ST_FAILED);
    assert_int_equal(store_replace(fx->store, "v/1", "tag", SPAN("x"), &fx->err), ST_FAILED);
}

static void removed_root_is_a_failure_and_stays_removed(void **state)
{
    struct fixture *fx = *state;

    scratch_free(mem_strdup(fx->root));
    expect_only_failures(fx);
    assert_int_equal(access(fx->root, F_OK), -1);
}

/* An unmounted volume leaves another, empty folder at the same path. */
static void swapped_root_is_a_failure_until_it_is_back(void **state)
{
    struct fixture *fx = *state;
    SCOPED_FREE char *away = mem_printf("%s/away", fx->top);

    assert_int_equal(rename(fx->root, away), 0);
    assert_int_equal(mkdir(fx->root, 0700), 0);
    expect_only_failures(fx);
    assert_int_equal(rename(away, fx->root), 0);
    assert_int_equal(get(fx, "v/1"), ST_OK);
    assert_int_equal(get(fx, "v/2"), ST_ABSENT);
}

static void strange_files_are_not_absence(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(symlink("nowhere", path_of(fx, "states")), 0);
    assert_int_equal(mkfifo(path_of(fx, "v/2"), 0600), 0);
    assert_int_equal(get(fx, "states/a/1"), ST_FAILED);
    assert_int_equal(list(fx, "states"), ST_FAILED);
    assert_int_equal(get(fx, "v/2"), ST_FAILED);
    assert_int_equal(get(fx, "v/1/x"), ST_FAILED);
}

static void keys_stay_inside_and_out_of_the_scratch_folder(void **state)
{
    struct fixture *fx = *state;
    const char *keys[] = {"../out", "v/../../out", "v//1", "v/", "", ".", ".tmp/x", fx->root};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_int_equal(store_create(fx->store, keys[i], SPAN("x"), &fx->err), ST_INVALID);
        assert_int_equal(get(fx, keys[i]), ST_INVALID);
    }
    assert_int_equal(list(fx, ""), ST_OK);
    assert_int_equal(fx->page.names.count, 1);
    assert_string_equal(fx->page.names.items[0], "v/");
}

/* Fills the disk at call 1 of the write, then at call 2, until the write gets through. */
static void fill_disk_at_each_call(struct fixture *fx, bool replacing)
{
    enum status status = ST_UNAVAILABLE;
    int calls = 0;

    for (; status != ST_OK; calls++) {
        SCOPED_FREE char *key = mem_printf("s%d/v/1", calls);
        struct span body = SPAN("the whole body");

        if (replacing) {
            assert_int_equal(store_create(fx->store, key, SPAN("old"), &fx->err), ST_OK);
            assert_int_equal(get(fx, key), ST_OK);
        }
        size_t drafts = count_drafts(fx);
        calls_until_full = calls;
        status = replacing ? store_replace(fx->store, key, fx->got.tag, body, &fx->err)
                           : store_create(fx->store, key, body, &fx->err);
        calls_until_full = -1;
        if (status != ST_OK) {
            assert_int_equal(status, ST_UNAVAILABLE);
            assert_contains(fx->err.message, "the disk is full");
        }
        enum status found = get(fx, key);
        if (found != ST_OK || !buf_equals(&fx->got.bytes, body)) {
            assert_int_not_equal(status, ST_OK);
            assert_true(replacing ? buf_equals(&fx->got.bytes, SPAN("old")) : found == ST_ABSENT);
            assert_int_equal(count_drafts(fx), drafts);
        }
    }
    assert_true(calls > 6);
}

static void full_disk_leaves_a_create_whole_or_undone(void **state)
{
    fill_disk_at_each_call(*state, false);
}

static void full_disk_leaves_a_replace_whole_or_undone(void **state)
{
    fill_disk_at_each_call(*state, true);
}

static void replaced_content_keeps_no_temporary_name(void **state)
{
    struct fixture *fx = *state;
    SCOPED_FREE char *object = mem_strdup(path_of(fx, "v/1"));

    assert_int_equal(link(object, path_of(fx, ".tmp/.draft-of-a-dead-writer")), 0);
    assert_int_equal(get(fx, "v/1"), ST_OK);
    assert_int_equal(store_replace(fx->store, "v/1", fx->got.tag, SPAN("new"), &fx->err), ST_OK);
    assert_int_equal(count_drafts(fx), 0);
}

static int append_marks(struct fixture *fx, int count)
{
    enum status status = ST_OK;

    while (count > 0 && (status == ST_OK || status == ST_CHANGED) && get(fx, "v/1") == ST_OK) {
        buf_add_char(&fx->got.bytes, '+');
        status = store_replace(fx->store, "v/1", fx->got.tag, buf_span(&fx->got.bytes), &fx->err);
        count -= status == ST_OK;
    }
    return count;
}

static void processes_lose_no_replace(void **state)
{
    struct fixture *fx = *state;
    pid_t children[4];

    for (size_t i = 0; i < COUNT_OF(children); i++) {
        children[i] = fork();
        if (children[i] == 0) {
            _exit(append_marks(fx, 100));
        }
    }
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        int outcome = -1;

        assert_int_equal(waitpid(children[i], &outcome, 0), children[i]);
        assert_int_equal(outcome, 0);
    }
    assert_int_equal(get(fx, "v/1"), ST_OK);
    assert_int_equal(fx->got.bytes.len, strlen("first") + 400);
}

static void expect_finding(struct fixture *fx, const struct statfs *system, const char *part)
{
    static const char *const levels[] = {"ok", "unknown", "warning", "failure"};
    SCOPED(findings) findings = {0};
    SCOPED(buf) text = {0};

    pretended_system = system;
    store_inspect(fx->store, &findings);
    pretended_system = NULL;
    for (size_t i = 0; i < findings.count; i++) {
        buf_printf(&text, "%s %s\n", findings.items[i].check, levels[findings.items[i].level]);
    }
    assert_contains(buf_text(&text), part);
}

static void inspect_judges_room_access_and_file_system(void **state)
{
    struct fixture *fx = *state;
    struct statfs disk = {
        .f_type = 0xef53, .f_bsize = 4096, .f_blocks = 1 << 30, .f_bavail = 1 << 20};

    expect_finding(fx, &disk, "store.space ok\nstore.permissions ok\nstore.filesystem ok\n");
    disk.f_bavail = 100;
    expect_finding(fx, &disk, "store.space warning");
    disk.f_files = 10;
    expect_finding(fx, &disk, "store.space failure");
    disk.f_type = 0x01021994; /* tmpfs */
    expect_finding(fx, &disk, "store.filesystem warning");
    disk.f_type = 0x6969; /* NFS */
    expect_finding(fx, &disk, "store.filesystem warning");
    assert_int_equal(chmod(fx->root, 0750), 0);
    expect_finding(fx, NULL, "store.permissions warning");
    scratch_free(mem_strdup(fx->root));
    expect_finding(fx, NULL, "store.folder failure");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(opening_and_reading_write_nothing, setup, teardown),
        cmocka_unit_test_setup_teardown(removed_root_is_a_failure_and_stays_removed, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(swapped_root_is_a_failure_until_it_is_back, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(strange_files_are_not_absence, setup, teardown),
        cmocka_unit_test_setup_teardown(keys_stay_inside_and_out_of_the_scratch_folder, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(full_disk_leaves_a_create_whole_or_undone, setup, teardown),
        cmocka_unit_test_setup_teardown(full_disk_leaves_a_replace_whole_or_undone, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(replaced_content_keeps_no_temporary_name, setup, teardown),
        cmocka_unit_test_setup_teardown(processes_lose_no_replace, setup, teardown),
        cmocka_unit_test_setup_teardown(inspect_judges_room_access_and_file_system, setup,
                                        teardown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
