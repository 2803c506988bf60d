#include "cli/exec/finish.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "backend/ledger/records/context.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/output/output.h"

enum {
    /* How long a state that exists nowhere else waits for the server. */
    HAND_IN_WAIT_MS = 60000
};

void errored_file_init(struct errored_file *file, const char *folder)
{
    *file = (struct errored_file){.path = mem_printf("%s/errored.tfstate", folder)};
    if (stat(file->path, &file->before) != 0) {
        file->before = (struct stat){0};
    }
}

void errored_file_release(struct errored_file *file)
{
    free(file->path);
}

static bool was_written_since(const struct errored_file *file)
{
    struct stat now;

    return stat(file->path, &now) == 0 &&
           (now.st_ino != file->before.st_ino || now.st_size != file->before.st_size ||
            now.st_mtim.tv_sec != file->before.st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != file->before.st_mtim.tv_nsec);
}

/* The state's last refusal if it was this run's; else NULL. */
static json_t *find_own_refusal(const struct finish *finish)
{
    SCOPED_FREE char *path = client_path(finish->name, "why?nearest=false");
    json_auto_t *refusal = NULL;
    struct error ignored;

    client_get(finish->client, path, &refusal, &ignored);
    return text_equals(context_decode(json_object_get(refusal, "context")).exec, finish->exec_id)
               ? json_incref(refusal)
               : NULL;
}

/* Whether the server has kept these very bytes from the client's own request. */
static bool is_kept_already(const struct finish *finish, struct span state)
{
    json_auto_t *refusal = find_own_refusal(finish);
    SCOPED_FREE char *path =
        client_path(finish->name, "refusals/%" PRId64 "/body", doc_number(refusal, "id", 0));
    SCOPED(buf) kept = {0};
    struct error ignored;

    return refusal != NULL && client_download(finish->client, path, &kept, &ignored) == ST_OK &&
           buf_equals(&kept, state);
}

/* The write always names a lock, if need be one that never existed. So it becomes current only
 * while the client's lock is still held, and is otherwise kept as a refusal. */
static enum status post_state(const struct finish *finish, struct span state, struct error *err)
{
    SCOPED_FREE char *heartbeat_path = client_path(finish->name, "heartbeat");
    SCOPED_FREE char *path = client_path_under("/state", finish->name);
    json_auto_t *heartbeat = NULL;
    json_auto_t *version = NULL;
    enum status status = client_call(finish->client, "POST", heartbeat_path, NULL, &heartbeat, err);
    const char *held = doc_text(heartbeat, "lock", NULL);
    const char *former = finish->seen_lock_id[0] != '\0' ? finish->seen_lock_id : finish->exec_id;

    if (status == ST_UNAVAILABLE) {
        return status;
    }
    if (held == NULL && is_kept_already(finish, state)) {
        output_note("the server has kept what is in %s", finish->errored->path);
        return ST_OK;
    }
    client_path_add_query(&path, "ID", held != NULL ? held : former);
    status = client_post_bytes(finish->client, path, state, &version, err);
    if (status == ST_OK) {
        output_note("handed in %s, which is now version %" PRId64 " of %s. You can delete the file",
                    finish->errored->path, doc_number(version, "version", 0), finish->name->text);
    }
    return status;
}

static void hand_in(const struct finish *finish)
{
    const char *path = finish->errored->path;
    struct backoff backoff = backoff_start(&system_clock, HAND_IN_WAIT_MS);
    SCOPED(buf) state = {0};
    struct error err;
    enum status status = file_read(path, SIZE_MAX / 2, &state, &err);

    if (status == ST_OK) {
        status = post_state(finish, buf_span(&state), &err);
    }
    if (status == ST_UNAVAILABLE) {
        output_note("waiting up to a minute for the server, to hand in %s", path);
    }
    while (status == ST_UNAVAILABLE && backoff_pause(&backoff)) {
        status = post_state(finish, buf_span(&state), &err);
    }
    if (status == ST_REFUSED && strstr(err.message, "kept as refusal") != NULL) {
        output_note("handed in %s: %s", path, err.message);
    } else if (status != ST_OK) {
        output_note(
            "could not hand in %s: %s. Keep the file, which may be the only record of what "
            "this run created. Once the server works, follow `tfledger why %s` if the write "
            "was refused, or else run the client's `state push errored.tfstate`",
            path, err.message, name_as_word(finish->name).text);
    }
}

static void free_lock(const struct finish *finish)
{
    SCOPED_FREE char *path = client_path(finish->name, "heartbeat");
    json_auto_t *reply = NULL;
    struct error err;
    enum status status = client_call(finish->client, "DELETE", path, NULL, &reply, &err);

    if (json_is_object(json_object_get(reply, "released"))) {
        output_note("released the lock that the client left on %s", finish->name->text);
    } else if (status == ST_UNAVAILABLE && finish->client_failed) {
        output_note("cannot reach the server. If the client has left its lock on %s, the next one "
                    "takes it over after heartbeat_timeout",
                    finish->name->text);
    }
}

static void explain_own_refusal(const struct finish *finish)
{
    json_auto_t *refusal = find_own_refusal(finish);
    SCOPED(invocation) why = {0};
    struct error ignored;

    invocation_init(&why, &command_why);
    why.client = finish->client;
    why.state = *finish->name;
    if (refusal != NULL && command_why.run(&why, &ignored) == ST_OK) {
        fprintf(stderr, "\n%s", buf_text(&why.out));
    }
}

void finish_run(const struct finish *finish)
{
    if (was_written_since(finish->errored)) {
        hand_in(finish);
    }
    free_lock(finish);
    if (finish->client_failed) {
        explain_own_refusal(finish);
    }
}
