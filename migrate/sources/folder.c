#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "migrate/disk.h"
#include "migrate/sources/drivers.h"

#define STATE_FILE "terraform.tfstate"
#define WORKSPACES_FOLDER "terraform.tfstate.d"

static char *join_path(const char *folder, const char *name)
{
    return mem_printf("%s/%s", text_equals(folder, "/") ? "" : folder, name);
}

static bool is_backup(const char *name)
{
    return text_equals(name, STATE_FILE ".backup") ||
           fnmatch(STATE_FILE ".[0-9]*.backup", name, 0) == 0;
}

/* A client holds a record lock on the state. Its .lock.info file proves nothing, for that outlives
 * a client that was killed. */
static enum status check_lock(const char *path, struct error *err)
{
    SCOPED(descriptor) file = {open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};

    if (file.fd >= 0 && fcntl(file.fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) {
        return error_set(err, ST_LOCKED,
                         "a client has locked it. Run this again when that has finished");
    }
    return ST_OK;
}

static char *reason_to_leave(const char *path, bool has_backup)
{
    struct error err;
    struct stat info;
    bool exists = stat(path, &info) == 0;

    if (check_lock(path, &err) != ST_OK) {
        return mem_strdup(err.message);
    }
    if (has_backup && (!exists || info.st_size == 0)) {
        return mem_printf(
            "it is %s, beside a backup. A client leaves that behind when it moves the state to "
            "another backend, so migrate from there. If the backup is the newest copy, bring it "
            "with: tfledger import NAME FILE",
            exists ? "empty" : "missing");
    }
    return NULL;
}

/* A state is named by its folder's path below the root; the root's own, by the root. */
static void name_state(const char *root, const char *folder, struct source_state *state)
{
    SCOPED_FREE char *parent = file_folder(folder);
    bool in_workspace = text_equals(basename(parent), WORKSPACES_FOLDER);
    SCOPED_FREE char *stack = in_workspace ? file_folder(parent) : mem_strdup(folder);
    size_t root_len = text_equals(root, "/") ? 0 : strlen(root);
    const char *name = strlen(stack) > root_len + 1 ? stack + root_len + 1 : basename(stack);

    state->workspace = in_workspace ? mem_strdup(basename(folder)) : NULL;
    state->name = in_workspace ? mem_printf("%s/%s", name, state->workspace) : mem_strdup(name);
}

static bool may_hold_states(const char *path)
{
    struct stat info;

    return !text_equals(basename(path), ".terraform") && !text_equals(basename(path), ".git") &&
           stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool is_link(const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
}

static struct source_state *add_path(const char *root, const char *path,
                                     struct source_states *states)
{
    struct source_state *state = source_states_add(states);

    state->origin = mem_strdup(path);
    state->name = mem_strdup(path + (text_equals(root, "/") ? 0 : strlen(root)) + 1);
    return state;
}

/* Links to folders are not followed, so the walk can neither loop nor leave the tree. */
static void report_link(const char *root, const char *path, struct source_states *states)
{
    SCOPED_FREE char *target = realpath(path, NULL);
    SCOPED_FREE char *below_root = join_path(root, "");
    struct source_state *state = add_path(root, path, states);

    if (text_equals(target, root) || span_starts_with(span_of(target), below_root)) {
        state->passed_over = "it is a link to another folder of this tree";
    } else {
        state->left = mem_strdup("it is a link to a folder outside this tree, and is not followed. "
                                 "If that folder has states, migrate it by itself. Leave the link "
                                 "out with --map NAME=-");
    }
}

/* The name of such a file does not tell whether it is a stack's state, a copy or errored.tfstate.
 */
static void leave_other_file(const char *root, const char *path, struct source_states *states)
{
    add_path(root, path, states)->left =
        mem_strdup("only files named " STATE_FILE " are brought. If a stack uses this "
                   "one, run: tfledger import NAME FILE. Otherwise leave it out with "
                   "--map NAME=-");
}

static void scan_folder(const char *root, const char *folder, struct strings *queue,
                        struct source_states *states)
{
    SCOPED(strings) names = {0};
    struct error err;
    bool listed = disk_list(folder, &names, &err) == ST_OK;
    bool has_backup = false;

    for (size_t i = 0; i < names.count; i++) {
        SCOPED_FREE char *path = join_path(folder, names.items[i]);
        bool is_folder = may_hold_states(path);

        has_backup = has_backup || is_backup(names.items[i]);
        if (is_folder && is_link(path)) {
            report_link(root, path, states);
        } else if (is_folder) {
            strings_add(queue, span_of(path));
        } else if (fnmatch("*.tfstate", names.items[i], 0) == 0 &&
                   !text_equals(names.items[i], STATE_FILE)) {
            leave_other_file(root, path, states);
        }
    }
    if (!listed || has_backup || strings_contain(&names, STATE_FILE)) {
        struct source_state *state = source_states_add(states);

        name_state(root, folder, state);
        state->handle = mem_strdup(folder);
        state->origin = listed ? join_path(folder, STATE_FILE) : mem_strdup(folder);
        state->left = listed ? reason_to_leave(state->origin, has_backup) : mem_strdup(err.message);
    }
}

static enum status folder_states(void *self, struct source_states *states, struct error *err)
{
    SCOPED(strings) queue = {0};

    (void)err;
    strings_add(&queue, span_of(self));
    for (size_t i = 0; i < queue.count; i++) {
        scan_folder(self, queue.items[i], &queue, states);
    }
    return ST_OK;
}

/* A backup that cannot be read is listed all the same, so that its read reports it. */
static enum status add_file(struct source_versions *versions, const char *path, struct error *err)
{
    SCOPED(buf) bytes = {0};
    struct source_version *version = source_versions_add(versions);
    struct stat info;
    enum status status = disk_read(path, &bytes, err);

    version->id = mem_strdup(status == ST_OK ? digest_of_bytes(&bytes).text : basename(path));
    version->label = mem_strdup(path);
    if (stat(path, &info) == 0) {
        version->time_ms = (int64_t)info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1000000;
    }
    return status;
}

static int by_time(const void *a, const void *b)
{
    const struct source_version *first = a;
    const struct source_version *second = b;

    if (first->time_ms != second->time_ms) {
        return first->time_ms < second->time_ms ? -1 : 1;
    }
    return strcmp(first->label, second->label);
}

static enum status folder_versions(void *self, const struct source_state *state,
                                   struct source_versions *versions, struct error *err)
{
    SCOPED(strings) names = {0};
    enum status status = check_lock(state->origin, err);

    (void)self;
    if (status != ST_OK || (status = disk_list(state->handle, &names, err)) != ST_OK) {
        return status;
    }
    for (size_t i = 0; i < names.count; i++) {
        SCOPED_FREE char *path = join_path(state->handle, names.items[i]);

        if (is_backup(names.items[i])) {
            add_file(versions, path, err);
        }
    }
    if (versions->count > 1) {
        qsort(versions->items, versions->count, sizeof(*versions->items), by_time);
    }
    status = add_file(versions, state->origin, err);
    source_versions_drop_repeats(versions);
    return status == ST_ABSENT ? ST_FAILED : status;
}

static enum status folder_read(void *self, const struct source_state *state,
                               const struct source_version *version, struct buf *bytes,
                               struct error *err)
{
    enum status status = disk_read(version->label, bytes, err);

    (void)self;
    (void)state;
    if (status != ST_OK) {
        return status == ST_FAILED ? ST_DAMAGED : status;
    }
    if (!text_equals(digest_of_bytes(bytes).text, version->id)) {
        return error_set(err, ST_FAILED, "%s changed while it was being brought; run this again",
                         version->label);
    }
    return ST_OK;
}

const struct source_driver source_folder = {
    .open = disk_open_source,
    .close = free,
    .states = folder_states,
    .versions = folder_versions,
    .read = folder_read,
};
