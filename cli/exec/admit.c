#include "cli/exec/admit.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    /* About as long as a client tries its own requests. */
    RETRY_MS = 3000
};

enum status admit_check(struct client *client, const struct name *name, struct error *err)
{
    SCOPED_FREE char *path = client_path(name, "admit");
    struct backoff backoff = backoff_start(&system_clock, RETRY_MS);
    enum status status = ST_OK;

    do {
        json_auto_t *reply = NULL;

        status = client_call(client, "POST", path, NULL, &reply, err);
    } while (status == ST_UNAVAILABLE && backoff_pause(&backoff));
    if (status == ST_UNAVAILABLE) {
        /* The advice after the cause is for a POST that changes something. */
        return error_set(err, status, "%.*s. Check that the server is ready, and try again",
                         (int)strcspn(err->message, ";"), err->message);
    }
    return status;
}

enum status admit_confirm_destroy(const struct name *name, const char *turn, struct error *err)
{
    /* Not standard error, which Terragrunt holds back until a line has ended. */
    SCOPED(descriptor) terminal = {isatty(STDIN_FILENO) == 1 ? open("/dev/tty", O_RDWR | O_CLOEXEC)
                                                             : -1};
    SCOPED(descriptor) queue = {turn != NULL ? open(turn, O_RDONLY | O_CLOEXEC) : -1};
    char answer[2 * NAME_FLAT_MAX];

    if (terminal.fd < 0) {
        return ST_REFUSED;
    }
    if (queue.fd >= 0) {
        flock(queue.fd, LOCK_EX);
    }
    dprintf(terminal.fd, "%s is protected. To destroy its resources, type its name: ", name->text);

    ssize_t len = read(terminal.fd, answer, sizeof(answer));
    if (len <= 0 ||
        !span_equals(span_trim((struct span){answer, (size_t)len}), span_of(name->text))) {
        return error_refuse(err, CAUSE_DESTROY_PROTECTED,
                            "that is not the state's name, so nothing was destroyed");
    }
    return ST_OK;
}
