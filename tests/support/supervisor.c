#include "tests/support/supervisor.h"

#include <err.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "tests/support/scratch.h"

enum {
    SIGNALLED = 128
};

/* A child's number is not reused until we have waited for it, so no stranger can be hit. */
static void kill_children(void)
{
    glob_t found = {0};

    glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        SCOPED(buf) line = {0};
        struct error ended;

        if (file_read(found.gl_pathv[i], 4096, &line, &ended) != ST_OK) {
            continue;
        }
        const char *name_end = strrchr(buf_text(&line), ')');
        if (name_end != NULL && strtol(name_end + strlen(") S"), NULL, 10) == getpid()) {
            kill((pid_t)strtol(buf_text(&line), NULL, 10), SIGKILL);
        }
    }
    globfree(&found);
}

/* The orphans of each child become children in turn. */
static void end_descendants(void)
{
    pid_t ended = 0;

    while ((ended = waitpid(-1, NULL, WNOHANG)) >= 0) {
        if (ended == 0) {
            kill_children();
            clock_sleep_ms(&system_clock, 10);
        }
    }
}

static int await_worker(pid_t worker, const sigset_t *signals)
{
    int received = 0;

    while (sigwait(signals, &received) == 0 && received == SIGCHLD) {
        int status = 0;

        for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (ended == worker) {
                return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
            }
        }
    }
    return SIGNALLED + received;
}

int supervisor_run(int (*work)(void *self), void *self)
{
    static const int awaited[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
    sigset_t signals;
    sigset_t before;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(awaited); i++) {
        sigaddset(&signals, awaited[i]);
    }
    sigprocmask(SIG_BLOCK, &signals, &before);
    signal(SIGPIPE, SIG_IGN);
    fflush(NULL);

    char *scratch = scratch_new();
    pid_t worker = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 ? fork() : -1;
    if (worker == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        setenv("TMPDIR", scratch, 1);
        free(scratch);
        exit(work(self));
    }
    if (worker < 0) {
        warn("cannot start the run");
    }
    int status = worker < 0 ? EXIT_FAILURE : await_worker(worker, &signals);
    end_descendants();
    scratch_free(scratch);
    return status;
}
