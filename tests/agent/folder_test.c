#include "agent/folder.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/nofollow.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

static const struct log silent = {.clock = &system_clock};

struct fixture {
    char *home;
    struct job_folder folder;
    struct buf got;
    struct error err;
};

/* Beside the job's folder is outside/file, which nothing may touch. */
static int setup(void **state)
{
    struct fixture *fx = mem_alloc(sizeof(*fx));

    fx->home = scratch_new_in_memory();
    *state = fx;
    assert_int_equal(chdir(fx->home) + mkdir("outside", 0700), 0);
    assert_int_equal(nofollow_write(AT_FDCWD, "outside/file", SPAN("safe"), &fx->err), ST_OK);
    return job_folder_init(&fx->folder, fx->home, &silent, &fx->err) != ST_OK;
}

static int teardown(void **state)
{
    struct fixture *fx = *state;

    job_folder_release(&fx->folder);
    assert_int_equal(file_read("outside/file", 99, &fx->got, &fx->err), ST_OK);
    assert_string_equal(buf_text(&fx->got), "safe");
    scratch_free(fx->home);
    buf_release(&fx->got);
    free(fx);
    return 0;
}

static void links_that_a_run_made_are_not_followed(void **state)
{
    struct fixture *fx = *state;
    int root = fx->folder.root.fd;

    assert_int_equal(symlinkat("../../outside", root, "work/d") +
                         symlinkat("../../outside/file", root, "work/f") +
                         mkfifoat(root, "work/pipe", 0600),
                     0);
    assert_int_equal(nofollow_read(root, "work/f", 99, &fx->got, &fx->err), ST_INVALID);
    assert_int_equal(nofollow_read(root, "work/d/file", 99, &fx->got, &fx->err), ST_INVALID);
    assert_int_equal(nofollow_read(root, "../outside/file", 99, &fx->got, &fx->err), ST_INVALID);
    assert_int_equal(nofollow_read(root, "work/pipe", 99, &fx->got, &fx->err), ST_INVALID);
    assert_int_equal(nofollow_write(root, "work/d/file", SPAN("new"), &fx->err), ST_INVALID);
    assert_int_equal(nofollow_remove(root, "work/d/file", &fx->err), ST_INVALID);
    assert_int_equal(nofollow_write(root, "work/f", SPAN("new"), &fx->err), ST_OK);
    assert_int_equal(nofollow_read(root, "work/f", 99, &fx->got, &fx->err), ST_OK);
    assert_string_equal(buf_text(&fx->got), "new");
}

static void a_folder_goes_whatever_its_depth_and_modes(void **state)
{
    struct fixture *fx = *state;
    SCOPED_FREE char *path = mem_strdup(fx->folder.path);
    SCOPED(descriptor) bottom = {-1};
    SCOPED(buf) deep = {0};

    for (int i = 0; i < 2000; i++) {
        buf_add_text(&deep, "work/");
    }
    assert_int_equal(
        nofollow_open_folder(fx->folder.root.fd, deep.data, &(int64_t){0}, &bottom, &fx->err),
        ST_OK);
    assert_int_equal(fchmodat(fx->folder.root.fd, "work/work", 0, 0), 0);
    job_folder_release(&fx->folder);
    assert_int_equal(access(path, F_OK), -1);
}

static void a_state_from_the_upload_or_behind_a_link_is_not_the_applys(void **state)
{
    struct fixture *fx = *state;
    int root = fx->folder.root.fd;
    SCOPED(left_state) left = {0};

    assert_int_equal(nofollow_write(root, "work/errored.tfstate", SPAN("old"), &fx->err), ST_OK);
    assert_int_equal(job_folder_save_state(&fx->folder, &left, &fx->err), ST_ABSENT);
    assert_int_equal(job_folder_expect_state(&fx->folder, "work", "run-1", "a/b", &fx->err), ST_OK);
    assert_int_equal(job_folder_save_state(&fx->folder, &left, &fx->err), ST_ABSENT);
    assert_int_equal(symlinkat("../../outside/file", root, "work/errored.tfstate"), 0);
    assert_int_equal(job_folder_save_state(&fx->folder, &left, &fx->err), ST_ABSENT);
}

static void leave_a_state(struct fixture *fx)
{
    assert_int_equal(job_folder_expect_state(&fx->folder, "work", "run-1", "a/b", &fx->err), ST_OK);
    assert_int_equal(
        nofollow_write(fx->folder.root.fd, "work/errored.tfstate", SPAN("{}"), &fx->err), ST_OK);
}

static void a_sweep_spares_live_jobs_and_saves_a_dead_ones_state(void **state)
{
    struct fixture *fx = *state;
    SCOPED_FREE char *saved =
        mem_printf("states/run-1-%s.tfstate", strrchr(fx->folder.path, '-') + 1);

    leave_a_state(fx);
    job_folders_sweep(fx->home, &silent);
    assert_int_equal(access(fx->folder.path, F_OK), 0);

    descriptor_release(&fx->folder.root);
    job_folders_sweep(fx->home, &silent);
    assert_int_equal(access(fx->folder.path, F_OK), -1);
    assert_int_equal(file_read(saved, 99, &fx->got, &fx->err), ST_OK);
    assert_string_equal(buf_text(&fx->got), "{}");
}

static void a_sweep_spares_what_no_agent_made(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(mkdir("job-backup", 0700), 0);
    job_folders_sweep(fx->home, &silent);
    assert_int_equal(access("job-backup", F_OK), 0);
}

static void a_sweep_names_a_state_that_a_dead_agent_was_handing_in(void **state)
{
    struct fixture *fx = *state;
    SCOPED(left_state) left = {0};
    char said[1000] = "";
    struct log log = {fmemopen(said, sizeof(said), "w"), .clock = &system_clock};

    leave_a_state(fx);
    assert_int_equal(job_folder_save_state(&fx->folder, &left, &fx->err), ST_OK);
    descriptor_release(&fx->folder.root);
    job_folders_sweep(fx->home, &log);
    fclose(log.stream);
    assert_contains(said, "state_on_disk");
    assert_contains(said, left.path);
}

static void a_folder_stays_while_its_state_cannot_be_saved(void **state)
{
    struct fixture *fx = *state;
    SCOPED_FREE char *left = mem_printf("%s/work/errored.tfstate", fx->folder.path);

    leave_a_state(fx);
    assert_int_equal(nofollow_write(AT_FDCWD, "states", SPAN("in the way"), &fx->err), ST_OK);
    job_folder_release(&fx->folder);
    assert_int_equal(access(left, F_OK), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(links_that_a_run_made_are_not_followed),
        TEST(a_folder_goes_whatever_its_depth_and_modes),
        TEST(a_state_from_the_upload_or_behind_a_link_is_not_the_applys),
        TEST(a_sweep_spares_live_jobs_and_saves_a_dead_ones_state),
        TEST(a_folder_stays_while_its_state_cannot_be_saved),
        TEST(a_sweep_spares_what_no_agent_made),
        TEST(a_sweep_names_a_state_that_a_dead_agent_was_handing_in),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
