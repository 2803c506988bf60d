#include "backend/ledger/recover/import.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "backend/ledger/internal.h"
#include "backend/ledger/lock/locking.h"
#include "base/text.h"
#include "base/units.h"

bool import_arrival(const struct entry *entry, int64_t *time_ms)
{
    const json_t *record = entry->record;

    return units_parse_time(doc_text(record, "imported_at", doc_text(record, "time", "")), time_ms);
}

const char *import_source(const json_t *record)
{
    return doc_text(json_object_get(record, "origin"), "source", NULL);
}

bool import_is_unfinished(const struct entry *head)
{
    return doc_flag(head->record, "importing");
}

enum status import_check_finished(const struct entry *head, struct error *err)
{
    if (!import_is_unfinished(head)) {
        return ST_OK;
    }
    return error_refuse(err, CAUSE_IMPORTING,
                        "this state is half-imported: version %" PRId64 " is not the newest that "
                        "its source had. Wait for the import, or run it again. If the source is "
                        "gone, choose the current version with `tfledger rollback`",
                        head->number);
}

/* A user and password before a URL's host, or the query of a web address. */
static bool may_hold_credential(const char *text)
{
    const char *host = strstr(text, "://");

    if (host == NULL) {
        return false;
    }
    host += strlen("://");
    return memchr(host, '@', strcspn(host, "/")) != NULL ||
           (strncasecmp(text, "http", strlen("http")) == 0 && strchr(host, '?') != NULL);
}

static enum status check_request(const struct change_request *request,
                                 const struct import_version *version, struct error *err)
{
    const char *const texts[] = {version->source, version->id, version->actor};

    if (request->expect == CHANGE_ANY_HEAD || span_of(version->source).len == 0 ||
        span_of(version->id).len == 0) {
        return error_set(err, ST_INVALID,
                         "an import needs source, id and expect. docs/protocol.md describes them");
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (span_of(texts[i]).len > ORIGIN_TEXT_MAX_BYTES) {
            return error_set(err, ST_INVALID, "a part of the origin is over %d bytes. Shorten it",
                             ORIGIN_TEXT_MAX_BYTES);
        }
        if (texts[i] != NULL && may_hold_credential(texts[i])) {
            return error_set(err, ST_INVALID,
                             "the origin is recorded for good, and has a URL with a user or a "
                             "query, which may be a credential. Leave those out");
        }
    }
    return ST_OK;
}

static json_t *describe(const struct ledger *ledger, const struct change_request *request,
                        const struct import_version *version)
{
    json_t *fields = record_new(version->content != NULL ? KIND_IMPORT : KIND_DELETE,
                                &request->actor, request->reason);
    json_t *origin = json_object();

    doc_set_text(origin, "source", version->source);
    doc_set_text(origin, "id", version->id);
    doc_set_text(origin, "actor", version->actor);
    json_object_set_new(fields, "origin", origin);
    doc_set_time(fields, "imported_at", clock_wall_ms(ledger->options.clock));
    if (version->time_ms != 0) {
        doc_set_time(fields, "time", version->time_ms);
    }
    if (version->more) {
        doc_set_flag(fields, "importing", true);
    }
    if (version->force) {
        doc_set_flag(fields, "forced", true);
    }
    if (version->content != NULL) {
        content_describe(version->content, fields);
    }
    return fields;
}

enum status ledger_import(struct ledger *ledger, const struct change_request *request,
                          const struct import_version *version, struct entry *appended,
                          struct error *err)
{
    SCOPED(server_lock) server_lock = {0};
    int64_t highest = 0;
    enum status status = check_request(request, version, err);

    if (status == ST_OK) {
        status = change_begin(&server_lock, ledger, request, KIND_IMPORT, err);
    }
    if (status == ST_OK) {
        status = change_find_highest_serial(&server_lock, request->name, &highest, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_auto_t *fields = describe(ledger, request, version);
    if (server_lock.head.number > 0 && !version->force &&
        !text_equals(import_source(server_lock.head.record), import_source(fields))) {
        return error_refuse(err, CAUSE_STATE_EXISTS,
                            "version %" PRId64 " of %s did not come from this source, and an "
                            "import would replace it. Choose another name, or force the import",
                            server_lock.head.number, request->name->text);
    }
    int64_t serial = doc_number(fields, "serial", highest);
    doc_set_number(fields, "highest_serial", serial > highest ? serial : highest);
    return change_commit(&server_lock, request, fields,
                         version->content != NULL ? version->content->body : NULL, appended, err);
}
