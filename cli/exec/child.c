#include "cli/exec/child.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/output/output.h"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_BY_SIGNAL = 128,
    POLL_NS = 100 * 1000 * 1000,
    /* For a sender that signals a job's processes one by one. */
    GROUP_SIGNAL_MS = 50,
};

static sigset_t passed_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sigaddset(&set, numbers[i]);
    }
    return set;
}

static pid_t fork_with_death_signal(int number)
{
    pid_t parent = getpid();
    pid_t pid = fork();

    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, number) != 0 || getppid() != parent)) {
        _exit(EXIT_CANNOT_RUN);
    }
    return pid;
}

pid_t helper_fork(const char *name)
{
    sigset_t passed = passed_signals();
    pid_t pid = fork_with_death_signal(SIGKILL);

    if (pid == 0) {
        sigprocmask(SIG_BLOCK, &passed, NULL);
        /* A signal that is sent to tfledger by name is not meant for its helpers. */
        prctl(PR_SET_NAME, name);
        memset(program_invocation_name, ' ', strlen(program_invocation_name));
    }
    return pid;
}

void helper_end(pid_t helper)
{
    if (helper > 0) {
        kill(helper, SIGKILL);
        waitpid(helper, NULL, 0);
    }
}

static bool take_pending_signal(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    return sigtimedwait(&one, NULL, &(struct timespec){0}) == number;
}

/* A terminal, and many a CI runner, signals the whole process group. The program then has the
 * signal already, and must not get it twice. A helper in the group says whether it got it too. */
static _Noreturn void answer_about_signals(int channel)
{
    for (unsigned char number = 0; read(channel, &number, 1) == 1;) {
        bool arrived = take_pending_signal(number);

        send(channel, &arrived, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

static bool was_sent_to_group(int channel, int signal_number)
{
    unsigned char number = (unsigned char)signal_number;
    bool arrived = false;

    clock_sleep_ms(&system_clock, GROUP_SIGNAL_MS);
    /* timeout(1) signals this process, and then its group. */
    take_pending_signal(signal_number);
    return write(channel, &number, 1) == 1 && read(channel, &arrived, 1) == 1 && arrived;
}

static _Noreturn void become_program(const struct child_plan *plan, const sigset_t *mask)
{
    char **words = mem_alloc((plan->words->count + 1) * sizeof(*words));

    for (size_t i = 0; i < plan->words->count; i++) {
        words[i] = plan->words->items[i];
    }
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (chdir(plan->folder) == 0) {
        execvp(plan->words->items[0], words);
    }
    int code = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    output_note("cannot run %s: %s. Check its name, and PATH", words[0], strerror(errno));
    _exit(code);
}

static int await_program(const struct child_plan *plan, pid_t pid, const sigset_t *awaited,
                         int channel)
{
    bool was_stopped = false;
    bool skips_interrupt = false;
    int ending = 0;

    while (waitpid(pid, &ending, WNOHANG) == 0) {
        int number = sigtimedwait(awaited, NULL, &(struct timespec){.tv_nsec = POLL_NS});

        if (number > 0 && number != SIGCHLD && !was_sent_to_group(channel, number)) {
            /* Terragrunt passes the interrupt that it got when exec died on to here. */
            if (number != SIGINT || !skips_interrupt) {
                kill(pid, number);
            }
            skips_interrupt &= number != SIGINT;
        }
        was_stopped |= number == SIGINT || number == SIGTERM;
        if (!was_stopped && plan->should_stop != NULL && plan->should_stop(plan->self)) {
            kill(pid, SIGINT);
            was_stopped = skips_interrupt = true;
        }
    }
    return ending;
}

enum status child_run(const struct child_plan *plan, int *ending, struct error *err)
{
    sigset_t awaited = passed_signals();
    sigset_t earlier;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return file_failure("open", "a socket", err);
    }
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &awaited, &earlier);

    pid_t helper = helper_fork("signal-watch");
    if (helper == 0) {
        answer_about_signals(ends[1]);
    }
    close(ends[1]);
    pid_t pid = helper < 0 ? -1 : fork_with_death_signal(SIGINT);
    if (pid == 0) {
        become_program(plan, &earlier);
    }
    enum status status = pid < 0 ? file_failure("start", plan->words->items[0], err) : ST_OK;
    if (pid > 0) {
        *ending = await_program(plan, pid, &awaited, ends[0]);
    }
    helper_end(helper);
    close(ends[0]);
    /* A signal that ended the program must not end this process before it has freed the lock. */
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0) {
    }
    sigprocmask(SIG_SETMASK, &earlier, NULL);
    return status;
}

void child_end_alike(int ending)
{
    if (WIFSIGNALED(ending)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(WTERMSIG(ending), SIG_DFL);
        raise(WTERMSIG(ending));
    }
    exit(WIFSIGNALED(ending) ? EXIT_BY_SIGNAL + WTERMSIG(ending) : WEXITSTATUS(ending));
}
