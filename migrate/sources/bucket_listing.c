#include "migrate/sources/bucket_listing.h"

#include "backend/store/s3/listing.h"
#include "base/text.h"
#include "base/units.h"

void bucket_objects_release(struct bucket_objects *objects)
{
    for (size_t i = 0; i < objects->count; i++) {
        free(objects->items[i].key);
        free(objects->items[i].version);
        free(objects->items[i].tag);
    }
    free(objects->items);
    *objects = (struct bucket_objects){0};
}

void bucket_objects_take(struct bucket_objects *objects, struct bucket_object *object)
{
    objects->items = mem_grow(objects->items, objects->count, sizeof(*object));
    objects->items[objects->count++] = *object;
    *object = (struct bucket_object){0};
}

static bool add_object(struct bucket_objects *objects, const struct xml *root,
                       const struct xml *item)
{
    bool marker = text_equals(item->name, "DeleteMarker");
    const char *version = xml_text(item, "VersionId");
    const char *tag = xml_text(item, "ETag");
    const char *time = xml_text(item, "LastModified");
    struct bucket_object object = {.latest = text_equals(item->name, "Contents") ||
                                             text_equals(xml_text(item, "IsLatest"), "true")};
    SCOPED(buf) key = {0};

    if (!s3_listing_add_key(&key, root, xml_text(item, "Key")) || key.len == 0 || time == NULL ||
        !units_parse_time(time, &object.time_ms)) {
        return false;
    }
    object.key = buf_detach(&key);
    if (span_of(version).len > 0 && !text_equals(version, "null")) {
        object.version = mem_strdup(version);
    }
    object.tag = marker ? NULL : mem_strdup(tag != NULL ? tag : "");
    bucket_objects_take(objects, &object);
    return true;
}

static char *copy_unless_empty(const char *text)
{
    return span_of(text).len > 0 ? mem_strdup(text) : NULL;
}

bool bucket_page_parse(struct bucket_page *page, struct span text, bool versioned)
{
    SCOPED(xml) root = {0};
    SCOPED(buf) next_key = {0};

    if (!xml_parse(text, versioned ? "ListVersionsResult" : "ListBucketResult", &root)) {
        return false;
    }
    for (size_t i = 0; i < root.count; i++) {
        const struct xml *item = &root.children[i];
        bool is_object = text_equals(item->name, versioned ? "Version" : "Contents") ||
                         text_equals(item->name, "DeleteMarker");

        if (is_object && !add_object(&page->objects, &root, item)) {
            return false;
        }
    }
    if (!versioned) {
        page->next_key = copy_unless_empty(xml_text(&root, "NextContinuationToken"));
    } else if (s3_listing_add_key(&next_key, &root, xml_text(&root, "NextKeyMarker"))) {
        page->next_key = copy_unless_empty(buf_text(&next_key));
        page->next_version = copy_unless_empty(xml_text(&root, "NextVersionIdMarker"));
    }
    page->truncated = text_equals(xml_text(&root, "IsTruncated"), "true");
    return page->truncated ? page->next_key != NULL
                           : text_equals(xml_text(&root, "IsTruncated"), "false");
}

void bucket_page_release(struct bucket_page *page)
{
    bucket_objects_release(&page->objects);
    free(page->next_key);
    free(page->next_version);
    *page = (struct bucket_page){0};
}

static bool belongs_before(const struct bucket_object *object, const struct bucket_object *other)
{
    bool same_kind = (object->tag == NULL) == (other->tag == NULL);

    return !other->latest && (object->latest || (!same_kind && object->time_ms > other->time_ms));
}

void bucket_objects_order(struct bucket_objects *objects)
{
    for (size_t i = 1; i < objects->count; i++) {
        struct bucket_object object = objects->items[i];
        size_t at = i;

        for (; at > 0 && belongs_before(&object, &objects->items[at - 1]); at--) {
            objects->items[at] = objects->items[at - 1];
        }
        objects->items[at] = object;
    }
}
