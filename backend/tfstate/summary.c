#include "backend/tfstate/summary.h"

#include <assert.h>
#include <string.h>

#include "base/json/scan.h"
#include "base/text.h"

static_assert(TFSTATE_LINEAGE_SIZE == SCAN_TEXT_MAX + 1, "a lineage fits unless it was clipped");

/* What a value means, given where it stands. */
enum role {
    ROLE_NONE,
    ROLE_STATE,
    ROLE_SERIAL,
    ROLE_LINEAGE,
    ROLE_VERSION,
    ROLE_CLIENT,
    ROLE_CIPHERTEXT,
    ROLE_ENCRYPTION,
    /* Format 4. */
    ROLE_OUTPUTS,
    ROLE_RESOURCES,
    ROLE_RESOURCE,
    ROLE_MODE,
    ROLE_INSTANCES,
    ROLE_INSTANCE,
    /* Format 3 and older. */
    ROLE_MODULES,
    ROLE_MODULE,
    ROLE_PATH,
    ROLE_PATH_STEP,
    ROLE_OLD_OUTPUTS,
    ROLE_OLD_RESOURCES,
    ROLE_OLD_RESOURCE,
    ROLE_OLD_DEPOSED,
    ROLE_OLD_INSTANCE,
    ROLE_COUNT
};

enum {
    ANY_TYPE = -1,
    ROLE_DEPTH = 6, /* modules[].resources.*.deposed[] */
    HEAD_SIZE = 4
};

static const struct {
    const char *key; /* NULL for any. */
    enum role parent;
    int type;
    enum role role;
    bool entered;
} layout[] = {
    {"serial", ROLE_STATE, ANY_TYPE, ROLE_SERIAL, false},
    {"lineage", ROLE_STATE, ANY_TYPE, ROLE_LINEAGE, false},
    {"version", ROLE_STATE, ANY_TYPE, ROLE_VERSION, false},
    {"terraform_version", ROLE_STATE, SCAN_STRING, ROLE_CLIENT, false},
    {"encrypted_data", ROLE_STATE, ANY_TYPE, ROLE_CIPHERTEXT, false},
    {"encryption_version", ROLE_STATE, SCAN_STRING, ROLE_ENCRYPTION, false},
    {"outputs", ROLE_STATE, SCAN_OBJECT, ROLE_OUTPUTS, false},
    {"resources", ROLE_STATE, SCAN_ARRAY, ROLE_RESOURCES, true},
    {NULL, ROLE_RESOURCES, SCAN_OBJECT, ROLE_RESOURCE, true},
    {"mode", ROLE_RESOURCE, SCAN_STRING, ROLE_MODE, false},
    {"instances", ROLE_RESOURCE, SCAN_ARRAY, ROLE_INSTANCES, true},
    {NULL, ROLE_INSTANCES, SCAN_OBJECT, ROLE_INSTANCE, false},
    {"modules", ROLE_STATE, SCAN_ARRAY, ROLE_MODULES, true},
    {NULL, ROLE_MODULES, SCAN_OBJECT, ROLE_MODULE, true},
    {"path", ROLE_MODULE, SCAN_ARRAY, ROLE_PATH, true},
    {NULL, ROLE_PATH, ANY_TYPE, ROLE_PATH_STEP, false},
    {"outputs", ROLE_MODULE, SCAN_OBJECT, ROLE_OLD_OUTPUTS, false},
    {"resources", ROLE_MODULE, SCAN_OBJECT, ROLE_OLD_RESOURCES, true},
    {NULL, ROLE_OLD_RESOURCES, SCAN_OBJECT, ROLE_OLD_RESOURCE, true},
    {"primary", ROLE_OLD_RESOURCE, SCAN_OBJECT, ROLE_OLD_INSTANCE, false},
    {"deposed", ROLE_OLD_RESOURCE, SCAN_ARRAY, ROLE_OLD_DEPOSED, true},
    {NULL, ROLE_OLD_DEPOSED, SCAN_OBJECT, ROLE_OLD_INSTANCE, false},
};

#define AS_UTF8 "is UTF-16, which the clients cannot read; convert it to UTF-8"

/* Bodies that are not JSON for a reason that their first bytes show. */
static const struct {
    struct span start;
    const char *problem;
} disguises[] = {
    {{"\xef\xbb\xbf", 3}, "starts with a byte order mark (BOM); save it as UTF-8 without one"},
    {{"\xff\xfe", 2}, AS_UTF8},
    {{"\xfe\xff", 2}, AS_UTF8},
    {{"{\0", 2}, AS_UTF8},
    {{"\0{", 2}, AS_UTF8},
    {{"\x1f\x8b", 2}, "is compressed with gzip; unpack it first"},
    {{"\x28\xb5\x2f\xfd", 4}, "is compressed with zstd; unpack it first"},
    {{"PK\x03\x04", 4}, "is a zip archive, perhaps a saved plan; send the state instead"},
};

/* The format may come last, so both layouts are read and one is chosen at the end. */
struct tally {
    int64_t instances;
    struct tfstate_extent outputs_at;
};

struct tfstate_reader {
    struct scanner *scanner;
    struct tfstate_summary summary;
    char head[HEAD_SIZE];
    size_t head_len;
    enum role roles[ROLE_DEPTH + 1]; /* Of what is open, by depth. */
    bool seen[ROLE_COUNT];
    const char *problem; /* The first reason why this is not a state. */
    struct tally current;
    struct tally old;
    struct tally item; /* Of the resource or module that is open. */
    bool item_counts;  /* That resource is managed, or that module is the root. */
    bool names_encryption;
};

static enum role role_of(const struct tfstate_reader *reader, const struct scan_value *value,
                         bool *entered)
{
    if (value->depth == 0) {
        *entered = value->type == SCAN_OBJECT;
        return *entered ? ROLE_STATE : ROLE_NONE;
    }
    enum role parent = reader->roles[value->depth - 1];
    for (size_t i = 0; i < COUNT_OF(layout); i++) {
        if (layout[i].parent == parent &&
            (layout[i].type == ANY_TYPE || layout[i].type == (int)value->type) &&
            (layout[i].key == NULL || scan_text_names(&value->key, layout[i].key))) {
            *entered = layout[i].entered;
            return layout[i].role;
        }
    }
    return ROLE_NONE;
}

static bool enter(void *self, const struct scan_value *value)
{
    struct tfstate_reader *reader = self;
    bool entered = false;
    enum role role = role_of(reader, value, &entered);

    reader->roles[value->depth] = role;
    switch (role) {
    case ROLE_RESOURCE:
    case ROLE_MODULE:
        reader->item = (struct tally){0};
        reader->item_counts = false;
        return true;
    case ROLE_RESOURCES:
        reader->current.instances = 0;
        return true;
    case ROLE_OLD_RESOURCE:
        return !span_starts_with(scan_text_span(&value->key), "data.");
    default:
        return entered;
    }
}

static void object_to(struct tfstate_reader *reader, bool wrong, const char *problem)
{
    if (wrong && reader->problem == NULL) {
        reader->problem = problem;
    }
}

static struct tfstate_extent extent_of(const struct scan_value *value)
{
    return (struct tfstate_extent){value->start, value->end - value->start};
}

static bool read_whole_number(const struct scan_value *value, int64_t *number)
{
    return value->type == SCAN_NUMBER &&
           text_to_number(scan_text_span(&value->text), TFSTATE_SERIAL_MAX, number);
}

static void read_lineage(struct tfstate_reader *reader, const struct scan_value *value)
{
    const struct scan_text *text = &value->text;

    if (value->type != SCAN_STRING) {
        object_to(reader, value->type != SCAN_NULL, "its \"lineage\" is not a string");
        return;
    }
    object_to(reader, text->clipped, "its \"lineage\" is longer than 1024 bytes");
    object_to(reader, strlen(text->data) != text->len, "its \"lineage\" holds a NUL character");
    memcpy(reader->summary.lineage, text->data, text->len + 1);
}

static void read_header(struct tfstate_reader *reader, enum role role,
                        const struct scan_value *value)
{
    struct tfstate_summary *summary = &reader->summary;

    switch (role) {
    case ROLE_SERIAL:
        object_to(reader, reader->seen[role], "it has \"serial\" twice, in some letter case");
        object_to(reader, !read_whole_number(value, &summary->serial),
                  "its \"serial\" is not a plain whole number from 0 to 9007199254740991");
        summary->serial_at = extent_of(value);
        break;
    case ROLE_LINEAGE:
        object_to(reader, reader->seen[role], "it has \"lineage\" twice, in some letter case");
        read_lineage(reader, value);
        break;
    case ROLE_VERSION:
        object_to(reader, reader->seen[role], "it has \"version\" twice, in some letter case");
        read_whole_number(value, &summary->format);
        break;
    case ROLE_CLIENT:
        text_copy(summary->client_version, sizeof(summary->client_version), value->text.data);
        break;
    case ROLE_ENCRYPTION:
        reader->names_encryption = value->text.len > 0;
        break;
    default:
        break;
    }
}

static void leave(void *self, const struct scan_value *value)
{
    struct tfstate_reader *reader = self;
    bool entered = false;
    bool opened = value->type == SCAN_ARRAY || value->type == SCAN_OBJECT;
    enum role role = opened ? reader->roles[value->depth] : role_of(reader, value, &entered);
    struct span text = scan_text_span(&value->text);

    switch (role) {
    case ROLE_OUTPUTS:
        reader->current.outputs_at = extent_of(value);
        break;
    case ROLE_MODE:
        reader->item_counts = span_equals(text, SPAN("managed"));
        break;
    case ROLE_INSTANCE:
        reader->item.instances++;
        break;
    case ROLE_RESOURCE:
        reader->current.instances += reader->item_counts ? reader->item.instances : 0;
        break;
    case ROLE_PATH_STEP:
        reader->item_counts = value->index == 0 && span_equals(text, SPAN("root"));
        break;
    case ROLE_OLD_OUTPUTS:
        reader->item.outputs_at = extent_of(value);
        break;
    case ROLE_OLD_INSTANCE:
        reader->old.instances++;
        break;
    case ROLE_MODULE:
        reader->old.outputs_at =
            reader->item_counts ? reader->item.outputs_at : reader->old.outputs_at;
        break;
    default:
        read_header(reader, role, value);
    }
    reader->seen[role] = true;
}

struct tfstate_reader *tfstate_reader_new(size_t depth_max)
{
    struct tfstate_reader *reader = mem_alloc(sizeof(*reader));
    struct scan_visitor visitor = {enter, leave, reader, ROLE_DEPTH};

    reader->scanner = scanner_new(visitor, depth_max, SCAN_VECTOR);
    return reader;
}

void tfstate_reader_free(struct tfstate_reader *reader)
{
    if (reader != NULL) {
        scanner_free(reader->scanner);
        free(reader);
    }
}

void tfstate_reader_add(struct tfstate_reader *reader, struct span bytes)
{
    for (size_t i = 0; i < bytes.len && reader->head_len < HEAD_SIZE; i++) {
        reader->head[reader->head_len++] = bytes.data[i];
    }
    scanner_add(reader->scanner, bytes);
}

static enum status check_syntax(struct tfstate_reader *reader, struct error *err)
{
    struct span head = {reader->head, reader->head_len};

    for (size_t i = 0; i < COUNT_OF(disguises); i++) {
        if (span_equals(span_slice(head, 0, disguises[i].start.len), disguises[i].start)) {
            return error_refuse(err, CAUSE_MALFORMED, "the body %s", disguises[i].problem);
        }
    }
    return scanner_finish(reader->scanner, err);
}

enum status tfstate_reader_finish(struct tfstate_reader *reader, struct tfstate_summary *summary,
                                  struct error *err)
{
    const bool *seen = reader->seen;
    enum status status = check_syntax(reader, err);

    if (status != ST_OK) {
        return status;
    }
    object_to(reader, !seen[ROLE_STATE], "it is not an object");
    object_to(reader, !seen[ROLE_SERIAL], "it has no \"serial\"");
    object_to(reader, !seen[ROLE_VERSION] && !seen[ROLE_CIPHERTEXT],
              "it has neither \"version\" nor \"encrypted_data\"");
    if (reader->problem != NULL) {
        return error_refuse(err, CAUSE_NOT_A_STATE,
                            "the body is JSON, but not a state: %s; send a state file, or what "
                            "`state pull` prints",
                            reader->problem);
    }
    *summary = reader->summary;
    /* OpenTofu itself goes by "encryption_version", whatever else there is. */
    summary->encrypted = seen[ROLE_CIPHERTEXT] && (!seen[ROLE_VERSION] || reader->names_encryption);
    summary->format = summary->encrypted ? 0 : summary->format;
    struct tally tally = {.instances = -1};
    if (summary->format >= 1 && summary->format <= 4) {
        tally = summary->format == 4 ? reader->current : reader->old;
    }
    summary->resources = tally.instances;
    summary->outputs_at = tally.outputs_at;
    return ST_OK;
}
