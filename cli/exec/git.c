#include "cli/exec/git.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum {
    OUTPUT_MAX_BYTES = 64 * 1024
};

/* The first line that `git -C FOLDER ...` prints, to free. NULL if it fails. `third` may be NULL.
 */
static char *ask_git(const char *folder, const char *first, const char *second, const char *third)
{
    const char *words[] = {"git", "-C", folder, first, second, third, NULL};
    posix_spawn_file_actions_t actions;
    SCOPED(buf) output = {0};
    struct error ignored;
    int ends[2];
    int ending = -1;
    pid_t pid = 0;

    if (pipe2(ends, O_CLOEXEC) != 0) {
        return NULL;
    }
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    bool started = posix_spawnp(&pid, "git", &actions, NULL, (char *const *)words, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    file_read_some(ends[0], "git's output", OUTPUT_MAX_BYTES, &output, &ignored);
    close(ends[0]);
    if (started) {
        waitpid(pid, &ending, 0);
    }
    buf_truncate(&output, strcspn(buf_text(&output), "\n"));
    return ending == 0 && output.len > 0 ? buf_detach(&output) : NULL;
}

char *git_root_of(const char *folder)
{
    for (size_t len = strlen(folder); len > 0; len--) {
        SCOPED_FREE char *path = mem_printf("%.*s/.git", (int)len, folder);

        if ((folder[len] == '/' || folder[len] == '\0') && access(path, F_OK) == 0) {
            return span_dup((struct span){folder, len});
        }
    }
    return NULL;
}

void checkout_read(struct checkout *checkout, const char *folder)
{
    const char *root = checkout->root = git_root_of(folder);

    if (root == NULL) {
        return;
    }
    checkout->commit = ask_git(root, "rev-parse", "--verify", "HEAD");
    checkout->branch = ask_git(root, "symbolic-ref", "--short", "HEAD");
    checkout->remote = ask_git(root, "remote", "get-url", "origin");
    if (checkout->remote == NULL) {
        SCOPED_FREE char *name = ask_git(root, "remote", NULL, NULL);

        checkout->remote = name != NULL ? ask_git(root, "remote", "get-url", name) : NULL;
    }
}

void checkout_release(struct checkout *checkout)
{
    free(checkout->root);
    free(checkout->remote);
    free(checkout->commit);
    free(checkout->branch);
}
