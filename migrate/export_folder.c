#include "migrate/export_folder.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "migrate/disk.h"

enum status export_read_manifest(const char *root, json_t **manifest, struct error *err)
{
    SCOPED_FREE char *path = mem_printf("%s/" EXPORT_MANIFEST, root);
    SCOPED(buf) text = {0};
    enum status status = disk_read(path, &text, err);

    if (status != ST_OK) {
        return status;
    }
    json_auto_t *parsed = doc_parse(buf_span(&text));
    if (doc_number(parsed, "format", 0) != EXPORT_FORMAT) {
        return error_set(err, ST_FAILED,
                         "%s is damaged, or from a later release of tfledger. The .tfstate files "
                         "can be used without it",
                         path);
    }
    *manifest = json_incref(parsed);
    return ST_OK;
}

bool export_is_whole(const json_t *manifest)
{
    return doc_flag(manifest, "finished") &&
           json_array_size(json_object_get(manifest, "problems")) == 0;
}

char *export_state_folder(const char *root, const struct name *name)
{
    return mem_printf("%s/" EXPORT_STATES "/%s", root, name->flat);
}

char *export_row_path(const char *folder, const char *list, int64_t number)
{
    return mem_printf("%s/%s/%010" PRId64 ".tfstate", folder, list, number);
}

int64_t export_row_number(const json_t *row)
{
    return doc_number(row, "version", doc_number(row, "id", 0));
}

static bool is_rising(const json_t *rows)
{
    int64_t last = 0;

    for (size_t i = 0; i < json_array_size(rows); i++) {
        int64_t number = export_row_number(json_array_get(rows, i));

        if (number <= last) {
            return false;
        }
        last = number;
    }
    return json_is_array(rows);
}

json_t *export_records_parse(struct span text, const struct name *name)
{
    json_auto_t *records = doc_parse(text);
    bool sound = text_equals(doc_text(records, "name", NULL), name->text) &&
                 is_rising(json_object_get(records, "versions")) &&
                 is_rising(json_object_get(records, "refusals"));

    return sound ? json_incref(records) : NULL;
}

enum status export_read_records(const char *folder, const struct name *name, json_t **records,
                                struct error *err)
{
    SCOPED_FREE char *path = mem_printf("%s/" EXPORT_RECORDS, folder);
    SCOPED(buf) text = {0};
    enum status status = disk_read(path, &text, err);

    if (status != ST_OK) {
        return status;
    }
    *records = export_records_parse(buf_span(&text), name);
    if (*records == NULL) {
        return error_set(err, ST_FAILED,
                         "%s does not hold the records of %s. It was edited, or this file system "
                         "takes two names for one; export into another folder",
                         path, name->text);
    }
    return ST_OK;
}

enum status export_make_folder(const char *path, struct error *err)
{
    struct stat info;

    if (lstat(path, &info) != 0) {
        return folder_make(path, err);
    }
    return S_ISDIR(info.st_mode)
               ? ST_OK
               : error_set(err, ST_FAILED, "%s is a file or a link, not a folder; move it away",
                           path);
}

enum status export_write_document(const char *root, const char *path, const json_t *document,
                                  struct error *err)
{
    SCOPED_FREE char *scratch = mem_printf("%s/" EXPORT_SCRATCH, root);
    SCOPED_FREE char *dump = mem_check(json_dumps(document, JSON_INDENT(2)));
    SCOPED_FREE char *text = mem_printf("%s\n", dump);

    return file_replace(path, scratch, span_of(text), err);
}
