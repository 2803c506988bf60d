/* A plan is a ZIP archive. Its member "tfplan" is a Protocol Buffers message, in which the
 * backend's settings are MessagePack. */
#include "cli/exec/saved_plan.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/text.h"

enum {
    PLAN_MAX_BYTES = 1024 * 1024 * 1024,
    STEP_BYTES = 64 * 1024,
    DEPTH_MAX = 8,

    FIELD_PLAN_BACKEND = 13,
    FIELD_PLAN_MODE = 17,
    FIELD_BACKEND_TYPE = 1,
    FIELD_BACKEND_CONFIG = 2,
    FIELD_BACKEND_WORKSPACE = 3,
    FIELD_VALUE_MSGPACK = 1,
    MODE_DESTROY = 1,
};

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
};

static void read_plan_member(const char *path, struct buf *message)
{
    struct archive *archive = mem_check(archive_read_new());
    struct archive_entry *entry = NULL;
    bool found = false;

    archive_read_support_format_zip(archive);
    if (archive_read_open_filename(archive, path, STEP_BYTES) == ARCHIVE_OK) {
        while (!found && archive_read_next_header(archive, &entry) == ARCHIVE_OK) {
            found = text_equals(archive_entry_pathname(entry), "tfplan");
        }
    }
    for (la_ssize_t got = found; got > 0 && message->len < PLAN_MAX_BYTES;) {
        got = archive_read_data(archive, buf_reserve(message, STEP_BYTES), STEP_BYTES);
        buf_advance(message, got > 0 ? (size_t)got : 0);
    }
    archive_read_free(archive);
}

static struct span take_bytes(struct span *rest, size_t len)
{
    struct span front = span_slice(*rest, 0, len);

    *rest = span_slice(*rest, front.len, SIZE_MAX);
    return front;
}

static uint64_t take_big_endian(struct span *rest, size_t len)
{
    struct span bytes = take_bytes(rest, len);
    uint64_t number = 0;

    for (size_t i = 0; i < bytes.len; i++) {
        number = number << 8 | (unsigned char)bytes.data[i];
    }
    return number;
}

static uint64_t take_varint(struct span *rest)
{
    uint64_t number = 0;
    uint64_t byte = 0x80;

    for (unsigned shift = 0; shift < 64 && byte >= 0x80; shift += 7) {
        byte = take_big_endian(rest, 1);
        number |= (byte & 0x7f) << shift;
    }
    return number;
}

/* The encoded value of that field, without its length. Empty if the message has none. */
static struct span find_field(struct span message, uint64_t wanted)
{
    while (message.len > 0) {
        uint64_t tag = take_varint(&message);
        uint64_t type = tag & 7;
        struct span after = message;
        size_t len = type == WIRE_64_BITS ? 8 : 4;

        if (type == WIRE_BYTES) {
            len = take_varint(&message);
        } else if (type == WIRE_VARINT) {
            take_varint(&after);
            len = message.len - after.len;
        }
        struct span value = take_bytes(&message, len);
        if (tag >> 3 == wanted) {
            return value;
        }
    }
    return SPAN("");
}

/* Gives a string; or an empty map or array, whose `count` items follow; or null for the rest. */
static json_t *take_msgpack_start(struct span *rest, uint64_t *count)
{
    uint64_t code = take_big_endian(rest, 1);

    if ((code >= 0xa0 && code <= 0xbf) || (code >= 0xd9 && code <= 0xdb)) {
        size_t len = code <= 0xbf ? code & 0x1f : take_big_endian(rest, (size_t)1 << (code - 0xd9));
        SCOPED_FREE char *text = span_dup(take_bytes(rest, len));

        return doc_string(text);
    }
    if (code >= 0x80 && code <= 0x9f) {
        *count = code & 0x0f;
        return code < 0x90 ? json_object() : json_array();
    }
    if (code >= 0xdc && code <= 0xdf) {
        *count = take_big_endian(rest, (size_t)2 << (code & 1));
        return code >= 0xde ? json_object() : json_array();
    }
    if (code >= 0xca && code <= 0xd3) { /* Floats and integers. */
        take_bytes(rest, (size_t)1 << (code & 3));
    }
    return json_null();
}

struct open_container {
    json_t *items;
    uint64_t left;
};

static json_t *parse_msgpack(struct span rest)
{
    struct open_container open[DEPTH_MAX] = {0};
    json_t *root = open[0].items = take_msgpack_start(&rest, &open[0].left);

    for (size_t depth = 1; depth > 0 && depth < DEPTH_MAX && rest.len > 0;) {
        struct open_container *parent = &open[depth - 1];
        uint64_t count = 0;

        if (parent->left == 0) {
            depth--;
            continue;
        }
        json_auto_t *key = json_is_object(parent->items) ? take_msgpack_start(&rest, &count) : NULL;
        json_t *item = take_msgpack_start(&rest, &count);

        parent->left--;
        if ((key != NULL ? json_object_set_new(parent->items, json_string_value(key), item)
                         : json_array_append_new(parent->items, item)) != 0) {
            break;
        }
        open[depth++] = (struct open_container){item, count};
    }
    return root;
}

void saved_plan_read(struct saved_plan *plan, const char *path)
{
    SCOPED(buf) message = {0};

    read_plan_member(path, &message);

    struct span mode = find_field(buf_span(&message), FIELD_PLAN_MODE);
    struct span backend = find_field(buf_span(&message), FIELD_PLAN_BACKEND);
    struct span config = find_field(find_field(backend, FIELD_BACKEND_CONFIG), FIELD_VALUE_MSGPACK);

    plan->destroys = take_varint(&mode) == MODE_DESTROY;
    if (backend.len > 0) {
        plan->backend_type = span_dup(find_field(backend, FIELD_BACKEND_TYPE));
        plan->backend_config = parse_msgpack(config);
        plan->workspace = span_dup(find_field(backend, FIELD_BACKEND_WORKSPACE));
    }
}

void saved_plan_release(struct saved_plan *plan)
{
    free(plan->backend_type);
    json_decref(plan->backend_config);
    free(plan->workspace);
}
