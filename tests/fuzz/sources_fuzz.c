/* Reads the input as each kind of text that a migration's sources are given. */
#include <assert.h>
#include <string.h>

#include "migrate/export_folder.h"
#include "migrate/remote.h"
#include "migrate/sources/bucket_listing.h"
#include "migrate/sources/hcp_objects.h"
#include "migrate/sources/record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_listing(struct span text, bool versioned)
{
    SCOPED(bucket_page) page = {0};

    if (bucket_page_parse(&page, text, versioned)) {
        assert(!page.truncated || page.next_key != NULL);
        bucket_objects_order(&page.objects);
        for (size_t i = 1; i < page.objects.count; i++) {
            assert(!page.objects.items[i].latest || page.objects.items[i - 1].latest);
        }
    }
}

static void read_documents(struct span text)
{
    const struct name name = {"app", "app"};
    json_auto_t *records = export_records_parse(text, &name);
    json_auto_t *object = doc_parse(text);
    const json_t *rows = json_object_get(records, "versions");
    SCOPED(source_versions) versions = {0};

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);

        record_add_version(&versions, export_row_number(row), row);
        assert(versions.items[i].number > (int64_t)i);
    }
    source_versions_drop_repeats(&versions);
    assert(versions.count == json_array_size(rows));
    hcp_add_version(&versions, object);

    SCOPED(strings) notes = {0};
    json_t *list = json_object_get(object, "data");
    json_decref(hcp_settings(&(struct hcp_workspace){object, object, list, list, list}, &notes));
    json_decref(record_settings(object));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    SCOPED_FREE char *url = span_dup(text);
    SCOPED_FREE char *shown = NULL;
    struct error err;

    read_listing(text, true);
    read_listing(text, false);
    read_documents(text);
    if (remote_url_shown(url, &shown, &err) == ST_OK) {
        assert(strpbrk(shown, "?#") == NULL);
    }
    return 0;
}
