#include "agent/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/nofollow.h"
#include "base/text.h"

/* A sweep removes whatever has such a name, so nothing else may have it by chance. */
#define JOB_PREFIX "tfledger-job-"
#define NOTE "apply.json" /* Out of the run's reach. */
#define STATES "states"

enum {
    NOTE_MAX_BYTES = 64 * 1024,
};

static int open_locked(const char *path, int how)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0 && flock(fd, how) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

enum status job_folder_init(struct job_folder *folder, const char *home, const struct log *log,
                            struct error *err)
{
    static const char *const parts[] = {FOLDER_WORK, FOLDER_GIVEN, FOLDER_HOME, FOLDER_TMP};
    /* Keeps a sweep from finding the new folder before it is locked. */
    SCOPED(descriptor) guard = {open_locked(home, LOCK_SH)};
    SCOPED_FREE char *path = mem_printf("%s/" JOB_PREFIX "XXXXXX", home);
    int root = guard.fd < 0 || mkdtemp(path) == NULL ? -1 : open_locked(path, LOCK_EX);

    if (root < 0) {
        return file_failure("make a job's folder in", home, err);
    }
    *folder = (struct job_folder){mem_strdup(home), mem_strdup(path), {root}, log};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (mkdirat(root, parts[i], 0700) != 0) {
            return file_failure("make a folder in", path, err);
        }
    }
    return ST_OK;
}

enum status job_folder_expect_state(const struct job_folder *folder, const char *directory,
                                    const char *run, const char *state_name, struct error *err)
{
    SCOPED_FREE char *file = mem_printf("%s/errored.tfstate", directory);
    SCOPED_FREE char *path = mem_printf("%s/" NOTE, folder->path);
    json_auto_t *note = json_object();
    SCOPED(buf) text = {0};
    /* One that came with the upload is not this apply's. */
    enum status status = nofollow_remove(folder->root.fd, file, err);

    doc_set_text(note, "file", file);
    doc_set_text(note, "run", run);
    doc_set_text(note, "state", state_name);
    doc_dump(note, &text);
    return status == ST_OK ? file_replace(path, folder->path, buf_span(&text), err) : status;
}

void left_state_release(struct left_state *state)
{
    buf_release(&state->body);
    free(state->path);
    state->path = NULL;
}

static enum status save_copy(const struct job_folder *folder, const json_t *note,
                             struct left_state *state, struct error *err)
{
    SCOPED_FREE char *states = mem_printf("%s/" STATES, folder->home);
    SCOPED(buf) path = {0};
    enum status status = folder_make(states, err);

    buf_printf(&path, "%s/", states);
    text_add_url_encoded(&path, span_slice(span_of(doc_text(note, "run", "")), 0, 64), "");
    buf_printf(&path, "-%s.tfstate", strrchr(folder->path, '-') + 1);
    if (status == ST_OK) {
        status = file_replace(path.data, states, buf_span(&state->body), err);
    }
    if (status != ST_OK) {
        return ST_FAILED;
    }
    free(state->path);
    state->path = buf_detach(&path);
    unlinkat(folder->root.fd, NOTE, 0);
    return ST_OK;
}

static enum status read_note(const struct job_folder *folder, json_t **note, struct error *err)
{
    SCOPED(buf) text = {0};
    enum status status = nofollow_read(folder->root.fd, NOTE, NOTE_MAX_BYTES, &text, err);

    *note = doc_parse(buf_span(&text));
    return status;
}

enum status job_folder_save_state(const struct job_folder *folder, struct left_state *state,
                                  struct error *err)
{
    json_auto_t *note = NULL;
    enum status status = read_note(folder, &note, err);
    const char *file = doc_text(note, "file", "");

    if (status == ST_OK) {
        status = nofollow_read(folder->root.fd, file, STATE_MAX_BYTES, &state->body, err);
    }
    /* The client writes a plain file, so anything else there was made by the configuration. */
    if (status == ST_ABSENT || status == ST_INVALID) {
        return ST_ABSENT;
    }
    state->path = mem_printf("%s/%s", folder->path, file);
    return status == ST_OK ? save_copy(folder, note, state, err) : status;
}

void job_folder_release(struct job_folder *folder)
{
    SCOPED(left_state) state = {0};
    json_auto_t *note = NULL;
    struct error err;

    if (folder->path == NULL) {
        return;
    }
    read_note(folder, &note, &err);
    enum status status = job_folder_save_state(folder, &state, &err);
    if (status != ST_ABSENT) {
        log_message(folder->log, LOG_LEVEL_ERROR, "state_on_disk",
                    "%s left a state of %s that the server may lack. It is in %s",
                    doc_text(note, "run", "a run"), doc_text(note, "state", "its workspace"),
                    state.path);
    }
    if (status == ST_OK || status == ST_ABSENT) {
        SCOPED(descriptor) home = {open(folder->home, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};

        status = nofollow_remove(home.fd, strrchr(folder->path, '/') + 1, &err);
    }
    if (status != ST_OK) {
        log_message(folder->log, LOG_LEVEL_WARNING, "folder_left", "%s stays: %s", folder->path,
                    err.message);
    }
    descriptor_release(&folder->root);
    free(folder->home);
    free(folder->path);
    *folder = (struct job_folder){0};
}

/* Logs each saved state, so also one that an agent was uploading when it died. */
static void log_states(int home, const char *path, const struct log *log)
{
    SCOPED(descriptor) states = {-1};
    SCOPED(strings) names = {0};
    struct error err;

    if (nofollow_open_folder(home, STATES, NULL, &states, &err) == ST_OK) {
        folder_list(states.fd, STATES, &names, &err);
    }
    for (size_t i = 0; i < names.count; i++) {
        log_message(log, LOG_LEVEL_ERROR, "state_on_disk",
                    "the server may lack the state in %s/" STATES "/%s, which is named after its "
                    "run. Send it with `state push` if need be, and then remove it",
                    path, names.items[i]);
    }
}

void job_folders_sweep(const char *home, const struct log *log)
{
    SCOPED(descriptor) guard = {open_locked(home, LOCK_EX)};
    SCOPED(strings) names = {0};
    struct error err;

    if (guard.fd < 0 || folder_list(guard.fd, home, &names, &err) != ST_OK) {
        return;
    }
    log_states(guard.fd, home, log);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        SCOPED_FREE char *path = mem_printf("%s/%s", home, name);
        bool is_job = span_starts_with(span_of(name), JOB_PREFIX) &&
                      strlen(name) == strlen(JOB_PREFIX "XXXXXX");
        int root = is_job ? open_locked(path, LOCK_EX | LOCK_NB) : -1;

        if (root >= 0) {
            struct job_folder dead = {mem_strdup(home), mem_strdup(path), {root}, log};

            job_folder_release(&dead);
        }
    }
}
