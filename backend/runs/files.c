#include "backend/runs/files.h"

#include <inttypes.h>

#include "backend/auth/tokens.h"
#include "backend/runs/queue.h"
#include "base/text.h"
#include "base/units.h"

enum {
    /* An upload starts within the first, and is stored within the second. */
    UPLOAD_START_MS = 10 * 60 * 1000,
    UPLOAD_END_MS = 60 * 60 * 1000,
    /* A node holds uploads of at most this many times the largest size. */
    UPLOADS_HELD = 2,
};

enum status files_append(struct runs *runs, const struct name *name, json_t *fields,
                         const struct body *body, int64_t *number, struct error *err)
{
    struct journal_name journal = run_files_of(name);
    json_auto_t *record = fields;
    SCOPED(entry) appended = {0};
    enum status status = ST_EXISTS;

    if (body != NULL) {
        doc_set_number(record, "size", body->size);
    }
    while (status == ST_EXISTS) {
        SCOPED(entry) head = {0};

        status = journal_head(runs->journals, journal.text, &head, err);
        if (status == ST_OK) {
            doc_set_number(
                record, "last_uploaded",
                doc_number(record, "configuration", doc_number(head.record, "last_uploaded", 0)));
            status =
                journal_append(runs->journals, journal.text, &head, record, body, &appended, err);
        }
    }
    if (number != NULL) {
        *number = appended.number;
    }
    return status;
}

enum status files_count(struct runs *runs, const struct name *name, int64_t *count,
                        struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(runs->journals, run_files_of(name).text, &head, err);

    *count = head.number;
    return status;
}

enum status files_last_uploaded(struct runs *runs, const struct name *name, int64_t *number,
                                struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(runs->journals, run_files_of(name).text, &head, err);

    *number = doc_number(head.record, "last_uploaded", 0);
    return status == ST_OK && head.number > 0 && head.record == NULL
               ? error_set(err, ST_DAMAGED, "%s. Upload the configuration again", head.damage)
               : status;
}

enum status runs_add_configuration(struct runs *runs, const struct name *name,
                                   const struct actor *actor, struct configuration *configuration,
                                   struct run_secret *secret, struct error *err)
{
    SCOPED(buf) text = {0};
    json_auto_t *workspace = NULL;
    enum status status = runs_workspace(runs, name, &workspace, NULL, err);

    if (status == ST_OK) {
        status = queue_enlist(runs, name, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_t *fields = record_new(KIND_CONFIGURATION, actor, NULL);
    tokens_add_secret(&text);
    text_copy(secret->text, sizeof(secret->text), text.data);
    doc_set_text(fields, "secret_sha256", sha256_to_hex(sha256_of(buf_span(&text))).text);
    doc_set_flag(fields, "speculative", configuration->speculative);
    doc_set_flag(fields, "provisional", configuration->provisional);
    doc_set_number(fields, "workspace", doc_number(workspace, "created_at", 0));
    configuration->uploaded = false;
    return files_append(runs, name, fields, NULL, &configuration->number, err);
}

struct announced {
    json_t *record;
    int64_t upload;
};

static void announced_release(struct announced *announced)
{
    json_decref(announced->record);
}

/* The first upload counts, and it follows soon or never. */
static enum status find(struct runs *runs, const struct name *name, int64_t number,
                        struct announced *found, struct error *err)
{
    struct journal_name journal = run_files_of(name);
    int64_t count = 0;
    enum status status = files_count(runs, name, &count, err);

    if (status == ST_OK && number >= 1 && number <= count) {
        status = records_read(runs, journal.text, number, &found->record, err);
    }
    if (status == ST_OK && kind_of(found->record) != KIND_CONFIGURATION) {
        return error_refuse(err, CAUSE_NO_RUN,
                            "%s has no such configuration. Run the command again", name->text);
    }
    for (int64_t at = number + 1; status == ST_OK && at <= count && found->upload == 0; at++) {
        json_auto_t *record = NULL;

        status = records_read(runs, journal.text, at, &record, err);
        if (records_time_ms(record) - records_time_ms(found->record) > UPLOAD_END_MS) {
            break;
        }
        found->upload = doc_number(record, "configuration", 0) == number ? at : 0;
    }
    return status;
}

enum status files_find_configuration(struct runs *runs, const struct name *name, int64_t number,
                                     struct configuration *configuration, int64_t *upload,
                                     struct error *err)
{
    SCOPED(announced) found = {0};
    enum status status = find(runs, name, number, &found, err);

    if (status == ST_OK) {
        *configuration = (struct configuration){
            .number = number,
            .speculative = doc_flag(found.record, "speculative"),
            .provisional = doc_flag(found.record, "provisional"),
            .uploaded = found.upload != 0,
            .time_ms = records_time_ms(found.record),
            .workspace = doc_number(found.record, "workspace", 0),
        };
        text_copy(configuration->actor, sizeof(configuration->actor),
                  doc_text(found.record, "actor", ""));
        *upload = found.upload;
    }
    return status;
}

enum status runs_get_configuration(struct runs *runs, const struct name *name, int64_t number,
                                   struct configuration *configuration, struct error *err)
{
    int64_t upload = 0;

    return files_find_configuration(runs, name, number, configuration, &upload, err);
}

bool files_belong_to(const struct configuration *configuration, const json_t *workspace)
{
    return configuration->number != 0 &&
           configuration->workspace == doc_number(workspace, "created_at", 0);
}

static enum status refuse_upload(struct error *err)
{
    return error_refuse(err, CAUSE_FORBIDDEN,
                        "this address takes no upload, or no longer. Run the command again");
}

static enum status store_configuration(const struct upload_target *target, struct body *body,
                                       struct error *err)
{
    struct runs *runs = target->runs;
    SCOPED(announced) found = {0};
    SCOPED(entry) earlier = {0};
    enum status status = find(runs, &target->name, target->number, &found, err);

    if (status != ST_OK) {
        return status;
    }
    if (found.upload != 0) {
        status = journal_read(runs->journals, run_files_of(&target->name).text, found.upload,
                              &earlier, err);
        return status != ST_OK || entry_matches(&earlier, body)
                   ? status
                   : error_refuse(err, CAUSE_RUN_CONFLICT,
                                  "this configuration has been uploaded with other content. Run "
                                  "the command again");
    }
    if (runs_now_ms(runs) - records_time_ms(found.record) >= UPLOAD_END_MS) {
        return refuse_upload(err);
    }
    return files_append(
        runs, &target->name,
        json_pack("{ss sI}", "kind", "upload", "configuration", (json_int_t)target->number), body,
        NULL, err);
}

enum status runs_open_upload(struct runs *runs, const struct name *name, int64_t number,
                             const char *secret, struct body_sink *sink, struct error *err)
{
    SCOPED(announced) found = {0};
    struct sha256 expected;
    enum status status = find(runs, name, number, &found, err);

    if (status != ST_OK && status != ST_REFUSED) {
        return runs_hide_fault(runs, status, err);
    }
    if (!sha256_from_hex(doc_text(found.record, "secret_sha256", ""), &expected) ||
        !sha256_equals(expected, sha256_of(span_of(secret))) ||
        runs_now_ms(runs) - records_time_ms(found.record) >= UPLOAD_START_MS) {
        return refuse_upload(err);
    }
    files_open_sink(&(struct upload_target){runs, *name, number, NULL, "max_configuration_size",
                                            runs->limits.configuration_bytes, store_configuration},
                    sink);
    return ST_OK;
}

enum status files_of_run(const struct book *book, const json_t *run, json_t **files,
                         struct error *err)
{
    struct journal_name journal = run_files_of(book->name);
    json_auto_t *found = json_array();
    int64_t count = 0;
    enum status status = files_count(book->runs, book->name, &count, err);

    for (int64_t at = doc_number(run_own(run), "files_after", count) + 1;
         status == ST_OK && at <= count; at++) {
        json_auto_t *record = NULL;

        status = records_read(book->runs, journal.text, at, &record, err);
        if (!run_is_open(run) &&
            records_time_ms(record) - doc_number(run_own(run), "since_ms", 0) > UPLOAD_END_MS) {
            break;
        }
        if (doc_number(record, "run", 0) == run_number(run)) {
            json_array_append_new(found, json_pack("{ss sI}", "form", doc_text(record, "form", ""),
                                                   "entry", (json_int_t)at));
        }
        /* A damaged entry must not keep a run from ending. */
        status = status == ST_DAMAGED ? ST_OK : status;
    }
    *files = json_incref(found);
    return status;
}

int64_t files_entry(const json_t *run, const char *form)
{
    const json_t *files = json_object_get(run_own(run), "files");

    for (size_t i = json_array_size(files); i > 0; i--) {
        const json_t *file = json_array_get(files, i - 1);

        if (text_equals(doc_text(file, "form", NULL), form)) {
            return doc_number(file, "entry", 0);
        }
    }
    return 0;
}

struct arrival {
    struct upload_target target;
    struct body_writer *writer;
    int64_t size;
};

static enum status arrival_add(void *self, struct span bytes, struct error *err)
{
    struct arrival *arrival = self;
    struct runs *runs = arrival->target.runs;
    const struct run_limits *limits = &runs->limits;
    int64_t held = atomic_fetch_add(&runs->upload_bytes, (int64_t)bytes.len) + (int64_t)bytes.len;

    arrival->size += (int64_t)bytes.len;
    if (arrival->size > arrival->target.max_bytes) {
        return error_refuse(err, CAUSE_TOO_LARGE,
                            "the upload is over the limit of %s. Leave files out with "
                            ".terraformignore, or raise %s",
                            units_size(arrival->target.max_bytes).text, arrival->target.setting);
    }
    if (held / UPLOADS_HELD > limits->bundle_bytes &&
        held / UPLOADS_HELD > limits->configuration_bytes) {
        return error_refuse(err, CAUSE_BUSY, "too many uploads are under way. Try again");
    }
    body_writer_add(arrival->writer, bytes);
    return ST_OK;
}

static enum status arrival_finish(void *self, struct error *err)
{
    struct arrival *arrival = self;

    if (arrival->size == 0) {
        return error_refuse(err, CAUSE_MALFORMED, "the upload is empty. Send it as the body");
    }
    SCOPED_BODY *body = body_writer_finish(arrival->writer);
    return arrival->target.store(&arrival->target, body, err);
}

static void arrival_free(void *self)
{
    struct arrival *arrival = self;

    arrival->target.runs->upload_bytes -= arrival->size;
    body_writer_free(arrival->writer);
    free(arrival);
}

void files_open_sink(const struct upload_target *target, struct body_sink *sink)
{
    struct arrival *arrival = mem_alloc(sizeof(*arrival));

    *arrival = (struct arrival){*target, body_writer_new(), 0};
    *sink = (struct body_sink){arrival_add, arrival_finish, arrival_free, arrival};
}
