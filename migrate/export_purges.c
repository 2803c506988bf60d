/* Removes from an earlier export the content that has been purged since. A purge is for a secret
 * that must go. A prune only frees space, so an export keeps what that takes. */
#include <unistd.h>

#include "backend/ledger/records/event.h"
#include "base/file.h"
#include "base/text.h"
#include "migrate/disk.h"
#include "migrate/export_folder.h"
#include "migrate/export_parts.h"
#include "migrate/version_row.h"

/* A file that is not the row's content is somebody else's, and stays. */
static enum status remove_row_file(const char *path, const json_t *row, struct error *err)
{
    SCOPED(buf) bytes = {0};
    enum status status = disk_read(path, &bytes, err);

    if (status != ST_OK) {
        return status == ST_ABSENT ? ST_OK : status;
    }
    if (!text_equals(digest_of_bytes(&bytes).text, version_row_decode(row).sha256)) {
        return error_set(err, ST_FAILED,
                         "%s was edited, and what it came from has been purged. Remove it, and "
                         "run this again",
                         path);
    }
    return unlink(path) == 0 ? ST_OK : file_failure("remove", path, err);
}

/* The server is asked for the content itself, since an event can name a number that was given
 * again after the store went back in time. */
static enum status remove_if_purged(const struct export_job *job, const char *list, json_t *row,
                                    const json_t *event, struct error *err)
{
    const struct export_reader *reader = &job->plan->reader;
    int64_t number = export_row_number(row);
    SCOPED_FREE char *path = export_row_path(job->folder, list, number);
    SCOPED(buf) bytes = {0};
    enum status status = reader->bytes(reader->self, &job->name, list, number, &bytes, err);

    if (status == ST_OK || err->cause != CAUSE_PURGED) {
        return status;
    }
    SCOPED_FREE char *why = mem_strdup(err->message);
    status = remove_row_file(path, row, err);
    if (status != ST_OK) {
        return status;
    }
    json_t *purged = json_pack("{sI}", "event", (json_int_t)export_row_number(event));
    doc_copy_member(purged, event, "kind");
    doc_copy_member(purged, event, "time");
    json_object_set_new(row, "purged", purged);
    json_object_del(row, "sha256");
    doc_set_text(row, "missing", why);

    strings_printf(&job->outcome->notes, "%s: removed %s, which was purged", job->name.text, path);
    return ST_OK;
}

static enum status follow_purge(const struct export_job *job, const json_t *event,
                                struct error *err)
{
    struct event purge = event_decode(event);
    const char *list = purge.refusal != 0 ? "refusals" : "versions";
    int64_t number = purge.refusal != 0 ? purge.refusal : purge.of_version;
    const json_t *rows = json_object_get(job->records, list);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);

        if (export_row_number(row) == number && version_row_decode(row).sha256 != NULL) {
            return remove_if_purged(job, list, row, event, err);
        }
    }
    return ST_OK;
}

enum status export_follow_purges(const struct export_job *job, struct error *err)
{
    const struct export_reader *reader = &job->plan->reader;
    json_auto_t *events = NULL;
    enum status status = reader->rows(reader->self, &job->name, "events", &events, err);

    for (size_t i = 0; status == ST_OK && i < json_array_size(events); i++) {
        if (kind_of(json_array_get(events, i)) == KIND_PURGE) {
            status = follow_purge(job, json_array_get(events, i), err);
        }
    }
    return status;
}
