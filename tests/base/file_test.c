#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

#include "tests/support/scratch.h"
#include "tests/support/unit.h"

struct fixture {
    char *top;
    struct buf got;
    struct error err;
};

/* Each test runs in a folder of its own. */
static int setup(void **state)
{
    struct fixture *fx = mem_alloc(sizeof(*fx));

    fx->top = scratch_new();
    *state = fx;
    return chdir(fx->top) + mkdir("tmp", 0700);
}

static int teardown(void **state)
{
    struct fixture *fx = *state;

    scratch_free(fx->top);
    buf_release(&fx->got);
    free(fx);
    return 0;
}

static mode_t mode_of(const char *path)
{
    struct stat info = {0};

    assert_int_equal(stat(path, &info), 0);
    return info.st_mode & 0777;
}

static void create_spares_and_replace_swaps(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(file_create("a", "tmp", SPAN("one"), &fx->err), ST_OK);
    assert_int_equal(file_create("a", "tmp", SPAN("two"), &fx->err), ST_EXISTS);
    assert_int_equal(file_read("a", 3, &fx->got, &fx->err), ST_OK);
    assert_string_equal(buf_text(&fx->got), "one");
    assert_int_equal(file_replace("a", "tmp", SPAN("three"), &fx->err), ST_OK);
    assert_int_equal(file_read("a", SIZE_MAX, &fx->got, &fx->err), ST_OK);
    assert_string_equal(buf_text(&fx->got), "three");
    assert_int_equal(mode_of("a"), 0600);
    assert_int_equal(rmdir("tmp"), 0);
}

static void failed_write_leaves_nothing(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(file_create("none/a", "tmp", SPAN("x"), &fx->err), ST_FAILED);
    assert_contains(fx->err.message, "cannot create none/a: No such file");
    assert_int_equal(file_replace("none/a", "tmp", SPAN("x"), &fx->err), ST_FAILED);
    assert_int_equal(file_create("a", "none", SPAN("x"), &fx->err), ST_FAILED);
    assert_int_equal(rmdir("tmp"), 0);
}

static void failed_read_leaves_the_output(void **state)
{
    struct fixture *fx = *state;

    buf_add_text(&fx->got, "kept");
    assert_int_equal(file_create("a", ".", SPAN("four"), &fx->err), ST_OK);
    assert_int_equal(file_read("a", 3, &fx->got, &fx->err), ST_INVALID);
    assert_int_equal(file_read("/dev/zero", 200000, &fx->got, &fx->err), ST_INVALID);
    assert_int_equal(file_read("b", 3, &fx->got, &fx->err), ST_ABSENT);
    assert_int_equal(file_read("tmp", 3, &fx->got, &fx->err), ST_FAILED);
    assert_string_equal(buf_text(&fx->got), "kept");
}

static void folders_are_made_private(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(folder_make("./a//b/c/", &fx->err), ST_OK);
    assert_int_equal(folder_make("a/b/c", &fx->err), ST_OK);
    assert_int_equal(mode_of("a"), 0700);
    assert_int_equal(mode_of("a/b/c"), 0700);
    assert_int_equal(file_create("a/f", "tmp", SPAN(""), &fx->err), ST_OK);
    assert_int_equal(folder_make("a/f/g", &fx->err), ST_FAILED);
    assert_contains(fx->err.message, "a/f: Not a directory");
    assert_int_equal(folder_make("", &fx->err), ST_INVALID);
}

static void sweep_takes_only_abandoned_drafts(void **state)
{
    struct fixture *fx = *state;
    SCOPED(file_draft) live = {0};
    const struct timespec long_ago[2] = {{1, 0}, {1, 0}};

    assert_int_equal(file_draft_write(&live, AT_FDCWD, "tmp", SPAN("x"), &fx->err), ST_OK);
    assert_int_equal(file_create("tmp/.draft-dead", ".", SPAN("x"), &fx->err), ST_OK);
    assert_int_equal(file_create("tmp/.draft-just-opened", ".", SPAN(""), &fx->err), ST_OK);
    assert_int_equal(file_create("tmp/.draft-old", ".", SPAN(""), &fx->err), ST_OK);
    assert_int_equal(file_create("tmp/other", ".", SPAN("x"), &fx->err), ST_OK);
    assert_int_equal(utimensat(AT_FDCWD, "tmp/.draft-old", long_ago, 0), 0);
    file_sweep(AT_FDCWD, "tmp");
    assert_int_equal(access("tmp/.draft-dead", F_OK), -1);
    assert_int_equal(access("tmp/.draft-old", F_OK), -1);
    assert_int_equal(access("tmp/.draft-just-opened", F_OK), 0);
    assert_int_equal(access("tmp/other", F_OK), 0);
    assert_int_equal(file_draft_create(&live, "a", &fx->err), ST_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(create_spares_and_replace_swaps, setup, teardown),
        cmocka_unit_test_setup_teardown(failed_write_leaves_nothing, setup, teardown),
        cmocka_unit_test_setup_teardown(failed_read_leaves_the_output, setup, teardown),
        cmocka_unit_test_setup_teardown(folders_are_made_private, setup, teardown),
        cmocka_unit_test_setup_teardown(sweep_takes_only_abandoned_drafts, setup, teardown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
