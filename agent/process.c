#include "agent/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

enum {
    POLL_EVERY_MS = 50,
    STEP_BYTES = 64 * 1024,
    /* More than a pipe holds. A stray process could write for ever. */
    LAST_STEPS = 32,
};

/* Each has the number of its descriptor in the child. */
enum channel {
    SCRIPT,
    OUTPUT,
    ERRORS,
    PID_SOCKET,
    CHANNELS,
};

struct child {
    const struct process *process;
    struct descriptor ours[CHANNELS];
    struct descriptor theirs[CHANNELS];
    pid_t pid;
    pid_t program; /* 0 until the shell has written to PID_SOCKET. */
    int64_t stop_asked_ms;
    bool overflowed;
    struct process_end end;
};

static void child_release(struct child *child)
{
    for (size_t i = 0; i < CHANNELS; i++) {
        descriptor_release(&child->ours[i]);
        descriptor_release(&child->theirs[i]);
    }
}

/* The shell writes one byte to PID_SOCKET. The kernel attaches its process id as we see it, also
 * from inside the sandbox, and the program then takes that id over. */
static void add_script(struct buf *script, const struct process *process)
{
    buf_printf(script, "printf . >&%d || exit\numask 022\ncd ", PID_SOCKET);
    text_add_shell_word(script, process->folder);
    buf_add_text(script, " || exit\nunset OLDPWD\n");
    for (size_t i = 0; i < process->environment->count; i++) {
        buf_add_text(script, "export ");
        text_add_shell_word(script, process->environment->items[i]);
        buf_add_char(script, '\n');
    }
    buf_add_text(script, "exec");
    for (size_t i = 0; i < process->words->count; i++) {
        buf_add_char(script, ' ');
        text_add_shell_word(script, process->words->items[i]);
    }
    buf_printf(script, " </dev/null %d>&-\n", PID_SOCKET);
}

static enum status open_channels(struct child *child, struct error *err)
{
    SCOPED(buf) script = {0};

    for (size_t i = OUTPUT; i < CHANNELS; i++) {
        int ends[2];

        if ((i == PID_SOCKET ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                             : pipe2(ends, O_CLOEXEC)) != 0) {
            return file_failure("open", "a pipe", err);
        }
        child->ours[i].fd = ends[0];
        child->theirs[i].fd = ends[1];
    }
    add_script(&script, child->process);
    int fd = child->theirs[SCRIPT].fd = memfd_create("script", MFD_CLOEXEC);
    if (fd < 0 || !file_write_all(fd, buf_span(&script)) || lseek(fd, 0, SEEK_SET) != 0 ||
        setsockopt(child->ours[PID_SOCKET].fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) !=
            0) {
        return file_failure("prepare", "the script", err);
    }
    return ST_OK;
}

/* Between fork and exec, so it calls only what a signal handler may. */
static _Noreturn void become_shell(const struct child *child, char *const *words, pid_t parent)
{
    int moved[CHANNELS];
    sigset_t none;

    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) {
        _exit(127);
    }
    for (int i = 0; i < CHANNELS; i++) {
        /* One pipe keeps the two streams in order. */
        int from = i == OUTPUT && child->process->output == NULL ? ERRORS : i;

        moved[i] = fcntl(child->theirs[from].fd, F_DUPFD, CHANNELS);
    }
    for (int i = 0; i < CHANNELS; i++) {
        if (dup2(moved[i], i) < 0) {
            _exit(127);
        }
    }
    /* Libraries open sockets that an exec would pass on. */
    closefrom(CHANNELS);
    for (int number = 1; number < NSIG; number++) {
        signal(number, SIG_DFL);
    }
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(words[0], words, (char *[]){NULL});
    _exit(127);
}

static enum status start_shell(struct child *child, struct error *err)
{
    const struct strings *wrapper = child->process->wrapper;
    SCOPED_FREE char **words = mem_alloc((wrapper->count + 2) * sizeof(*words));
    pid_t parent = getpid();

    for (size_t i = 0; i < wrapper->count; i++) {
        words[i] = wrapper->items[i];
    }
    words[wrapper->count] = "/bin/sh";
    child->pid = fork();
    if (child->pid == 0) {
        become_shell(child, words, parent);
    }
    if (child->pid < 0) {
        return file_failure("start", words[0], err);
    }
    for (size_t i = 0; i < CHANNELS; i++) {
        descriptor_release(&child->theirs[i]);
    }
    return ST_OK;
}

static void read_program_pid(struct child *child)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))] = {0};
    char byte = 0;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};

    if (recvmsg(child->ours[PID_SOCKET].fd, &message, 0) == 1) {
        const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        struct ucred sender;

        if (header != NULL && header->cmsg_type == SCM_CREDENTIALS) {
            memcpy(&sender, CMSG_DATA(header), sizeof(sender));
            child->program = sender.pid;
        }
    }
    descriptor_release(&child->ours[PID_SOCKET]);
}

static void read_stream(struct child *child, enum channel channel)
{
    const struct process *process = child->process;
    char step[STEP_BYTES];
    ssize_t got = read(child->ours[channel].fd, step, sizeof(step));
    struct span bytes = {step, got < 0 ? 0 : (size_t)got};

    if (got <= 0) {
        descriptor_release(&child->ours[channel]);
    } else if (channel == ERRORS) {
        process->print(process->self, bytes);
    } else if (bytes.len > process->output_max_bytes - process->output->len) {
        child->overflowed = true;
    } else {
        buf_add(process->output, bytes);
    }
}

/* False if nothing came. */
static bool read_channels(struct child *child, int wait_ms)
{
    struct pollfd watched[CHANNELS];

    for (size_t i = 0; i < CHANNELS; i++) {
        watched[i] = (struct pollfd){.fd = child->ours[i].fd, .events = POLLIN};
    }
    if (poll(watched, CHANNELS, wait_ms) <= 0) {
        return false;
    }
    if (watched[PID_SOCKET].revents != 0) {
        read_program_pid(child);
    }
    for (enum channel channel = OUTPUT; channel <= ERRORS; channel++) {
        if (watched[channel].revents != 0) {
            read_stream(child, channel);
        }
    }
    return true;
}

static void stop_if_asked(struct child *child)
{
    const struct process *process = child->process;
    int64_t now_ms = clock_steady_ms(&system_clock);

    if (child->stop_asked_ms < 0 && process->must_stop(process->self)) {
        child->stop_asked_ms = now_ms;
    }
    bool asked = child->stop_asked_ms >= 0;
    if (asked && !child->end.interrupted && child->program > 0) {
        kill(child->program, SIGINT);
        child->end.interrupted = true;
    }
    if (child->overflowed || (asked && now_ms - child->stop_asked_ms > process->grace_ms)) {
        kill(child->pid, SIGKILL);
        child->end.interrupted = child->end.killed = true;
    }
}

/* Leaves the child unreaped, so that its id still names its group. */
static bool has_ended(const struct child *child)
{
    siginfo_t info = {0};

    return waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
}

static void await_child(struct child *child)
{
    int status = 0;

    while (!has_ended(child)) {
        stop_if_asked(child);
        read_channels(child, child->ours[ERRORS].fd < 0 ? POLL_EVERY_MS / 10 : POLL_EVERY_MS);
    }
    kill(-child->pid, SIGKILL);
    bool is_known = waitpid(child->pid, &status, 0) == child->pid;
    for (int i = 0; i < LAST_STEPS && read_channels(child, 0); i++) {
    }
    child->end.code = !is_known           ? 127
                      : WIFEXITED(status) ? WEXITSTATUS(status)
                                          : 128 + WTERMSIG(status);
}

enum status process_run(const struct process *process, struct process_end *end, struct error *err)
{
    SCOPED(child) child = {
        process, {{-1}, {-1}, {-1}, {-1}}, {{-1}, {-1}, {-1}, {-1}}, .stop_asked_ms = -1};

    if (open_channels(&child, err) != ST_OK || start_shell(&child, err) != ST_OK) {
        return ST_FAILED;
    }
    await_child(&child);
    if (child.program == 0 && !child.end.killed) {
        return error_set(err, ST_FAILED, "%s did not start",
                         process->wrapper->count > 0 ? "the sandbox" : "/bin/sh");
    }
    if (child.overflowed) {
        return error_set(err, ST_INVALID, "it printed over %s",
                         units_size((int64_t)process->output_max_bytes).text);
    }
    *end = child.end;
    return ST_OK;
}

static char *real_program(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0
               ? realpath(path, NULL)
               : NULL;
}

char *process_find_program(const char *name)
{
    SCOPED(strings) folders = {0};
    char *found = NULL;

    if (strchr(name, '/') != NULL) {
        return real_program(name);
    }
    strings_split(&folders, getenv("PATH"), ":");
    for (size_t i = 0; found == NULL && i < folders.count; i++) {
        SCOPED_FREE char *path = mem_printf("%s/%s", folders.items[i], name);

        found = real_program(path);
    }
    return found;
}
