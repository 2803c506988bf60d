#include "tests/support/launch.h"

#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK_URL "http://127.0.0.1:"

void launch_clear_settings(void)
{
    for (size_t i = 0; environ[i] != NULL;) {
        SCOPED_FREE char *name = span_dup((struct span){environ[i], strcspn(environ[i], "=")});

        if (span_starts_with(span_of(name), "AWS_") || span_starts_with(span_of(name), "TF_") ||
            span_starts_with(span_of(name), "TFLEDGER_")) {
            unsetenv(name);
        } else {
            i++;
        }
    }
}

pid_t launch(const char *const *words, const char *log)
{
    posix_spawn_file_actions_t files;
    pid_t pid = 0;

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, log, O_WRONLY | O_APPEND | O_CREAT,
                                     0600);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    int failure = posix_spawnp(&pid, words[0], &files, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&files);
    if (failure != 0) {
        errx(EXIT_FAILURE, "cannot run %s: %s", words[0], strerror(failure));
    }
    return pid;
}

int launch_announced_port(const struct buf *log)
{
    const char *line = strstr(buf_text(log), "listening");
    const char *url = line == NULL ? NULL : strstr(line, LOOPBACK_URL);

    if (url == NULL || strchr(url, '\n') == NULL) {
        return 0;
    }
    return (int)strtol(url + strlen(LOOPBACK_URL), NULL, 10);
}
