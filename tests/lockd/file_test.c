#include "lockd/file.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "tests/support/lock_fixture.h"

static struct lock_fixture *with_lock(void **state)
{
    struct lock_fixture *fx = *state;

    lock_fixture_open_folder(fx);
    assert_status(fx, lock_fixture_take(fx, "a", "1"), ST_OK);
    return fx;
}

static char *file_of(const struct lock_fixture *fx, const char *name)
{
    return mem_printf("%s/%s.lock", fx->folder, sha256_to_hex(sha256_of(span_of(name))).text);
}

static void lock_and_its_deadline_survive_a_restart(void **state)
{
    struct lock_fixture *fx = with_lock(state);

    assert_status(fx, locks_set_base(fx->locks, KEY("a", "1"), 7, 1000, &fx->holder, &fx->err),
                  ST_OK);
    fx->fake.now_ms += 999;
    lock_fixture_open_folder(fx);
    assert_held_by(fx, "a", "1");
    assert_int_equal(fx->holder.base, 7);
    assert_int_equal(fx->holder.age_ms, 999);
    fx->fake.now_ms += 1;
    assert_held_by(fx, "a", NULL);
}

static void clock_set_back_gives_no_negative_age(void **state)
{
    struct lock_fixture *fx = with_lock(state);

    fx->fake.now_ms -= 5000;
    assert_held_by(fx, "a", "1");
    assert_int_equal(fx->holder.age_ms, 0);
    assert_int_equal(fx->holder.idle_ms, 0);
}

static void damaged_file_is_named_and_deleting_it_helps(void **state)
{
    struct lock_fixture *fx = with_lock(state);
    SCOPED_FREE char *path = file_of(fx, "a");
    SCOPED_FREE char *other_path = file_of(fx, "b");
    SCOPED(buf) other = {0};

    assert_status(fx, lock_fixture_take(fx, "b", "2"), ST_OK);
    assert_status(fx, file_read(other_path, SIZE_MAX, &other, &fx->err), ST_OK);
    const struct span damage[] = {SPAN(""), SPAN("\0\0\0"), SPAN("{\"name\":\"a\",\"id\":\"1\"}"),
                                  span_slice(buf_span(&other), 0, 20), buf_span(&other)};
    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        assert_status(fx, file_replace(path, fx->folder, damage[i], &fx->err), ST_OK);
        assert_all_calls_fail(fx, ST_FAILED, path);
        assert_finding(fx, "locks.folder", FINDING_FAILURE, "delete the file");
        assert_held_by(fx, "b", "2");
    }
    assert_int_equal(unlink(path), 0);
    assert_status(fx, lock_fixture_take(fx, "a", "3"), ST_OK);
    assert_finding(fx, "locks.folder", FINDING_OK, fx->folder);
}

static void vanished_folder_is_not_taken_for_no_locks(void **state)
{
    struct lock_fixture *fx = with_lock(state);
    SCOPED_FREE char *away = mem_printf("%s.away", fx->folder);

    assert_int_equal(rename(fx->folder, away), 0);
    assert_all_calls_fail(fx, ST_UNAVAILABLE, "is gone");
    assert_status(fx, locks_ping(fx->locks, &fx->err), ST_UNAVAILABLE);
    assert_int_not_equal(access(fx->folder, F_OK), 0);
    assert_int_equal(rename(away, fx->folder), 0);
    assert_held_by(fx, "a", "1");
}

static void write_that_runs_out_of_room_leaves_nothing(void **state)
{
    struct lock_fixture *fx = with_lock(state);
    SCOPED_FREE char *scratch = mem_printf("%s/tmp", fx->folder);
    struct rlimit usual;

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, usual.rlim_max});
    enum status took = lock_fixture_take(fx, "b", "2");
    enum status based = locks_set_base(fx->locks, KEY("a", "1"), 7, 0, &fx->holder, &fx->err);
    enum status pinged = locks_ping(fx->locks, &fx->err);
    setrlimit(RLIMIT_FSIZE, &usual);

    assert_status(fx, took, ST_FAILED);
    assert_status(fx, based, ST_FAILED);
    assert_status(fx, pinged, ST_FAILED);
    assert_held_by(fx, "b", NULL);
    assert_held_by(fx, "a", "1");
    assert_int_equal(fx->holder.base, LOCK_NO_BASE);
    /* Only an empty folder can be removed, and the driver makes it again. */
    assert_int_equal(rmdir(scratch), 0);
    assert_status(fx, lock_fixture_take(fx, "b", "2"), ST_OK);
}

/* The driver reads its clock in the middle of a change. */
static int64_t take_another_meanwhile(void *self)
{
    struct lock_fixture *fx = self;

    assert_status(fx, lock_fixture_take(fx, "b", "2"), ST_OK);
    return fx->fake.now_ms;
}

static void change_to_one_name_holds_up_no_other(void **state)
{
    struct lock_fixture *fx = with_lock(state);
    const struct clock meddling = {.wall_ms = take_another_meanwhile, .self = fx};
    struct locks *slow = NULL;

    assert_status(fx, locks_file_open(fx->folder, &meddling, &slow, &fx->err), ST_OK);
    assert_status(fx, locks_renew(slow, KEY("a", "1"), 0, &fx->err), ST_OK);
    locks_free(slow);
    assert_held_by(fx, "b", "2");
}

static int64_t die(void *self)
{
    (void)self;
    return raise(SIGKILL);
}

static void process_killed_in_a_change_blocks_nobody(void **state)
{
    struct lock_fixture *fx = with_lock(state);
    pid_t child = fork();
    int ending = 0;

    if (child == 0) {
        fx->fake.clock.wall_ms = die;
        _exit((int)locks_renew(fx->locks, KEY("a", "1"), 0, &fx->err));
    }
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_true(WIFSIGNALED(ending));
    assert_status(fx, locks_release(fx->locks, KEY("a", "1"), LOCK_RELEASE_ALWAYS, &fx->err),
                  ST_OK);
}

enum {
    PROCESSES = 6,
    NAMES = 40
};

static int count_wins(struct lock_fixture *fx)
{
    SCOPED_FREE char *id = mem_printf("%d", getpid());
    int wins = 0;

    for (int i = 0; i < NAMES; i++) {
        SCOPED_FREE char *name = mem_printf("%d", i);

        wins += lock_fixture_take(fx, name, id) == ST_OK;
    }
    return wins;
}

static void racing_processes_win_each_lock_once(void **state)
{
    struct lock_fixture *fx = with_lock(state);
    int wins = 0;

    for (int i = 0; i < PROCESSES; i++) {
        if (fork() == 0) {
            _exit(count_wins(fx));
        }
    }
    for (int i = 0; i < PROCESSES; i++) {
        int ending = 0;

        assert_true(wait(&ending) > 0 && WIFEXITED(ending));
        wins += WEXITSTATUS(ending);
    }
    assert_int_equal(wins, NAMES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOCK_TEST(lock_and_its_deadline_survive_a_restart),
        LOCK_TEST(clock_set_back_gives_no_negative_age),
        LOCK_TEST(damaged_file_is_named_and_deleting_it_helps),
        LOCK_TEST(vanished_folder_is_not_taken_for_no_locks),
        LOCK_TEST(write_that_runs_out_of_room_leaves_nothing),
        LOCK_TEST(change_to_one_name_holds_up_no_other),
        LOCK_TEST(process_killed_in_a_change_blocks_nobody),
        LOCK_TEST(racing_processes_win_each_lock_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
