/* Makes an inventory from a state as it streams by. */
#include <inttypes.h>
#include <string.h>

#include "backend/tfstate/address.h"
#include "backend/tfstate/item.h"
#include "base/budget.h"
#include "base/text.h"

/* What a value means, given where it stands. */
enum part {
    PART_NONE,
    PART_STATE,
    PART_FORMAT,
    PART_SERIAL,
    PART_CIPHERTEXT,
    PART_ENCRYPTION,
    PART_PROVIDER,
    /* Format 4. */
    PART_OUTPUTS,
    PART_OUTPUT,
    PART_RESOURCES,
    PART_RESOURCE,
    PART_MODULE,
    PART_MODE,
    PART_TYPE,
    PART_NAME,
    PART_INSTANCES,
    PART_INSTANCE,
    PART_INDEX_KEY,
    PART_DEPOSED,
    PART_MARKS,
    /* Format 3 and older. */
    PART_OLD_MODULES,
    PART_OLD_MODULE,
    PART_OLD_PATH,
    PART_OLD_OUTPUTS,
    PART_OLD_OUTPUT,
    PART_OLD_RESOURCES,
    PART_OLD_RESOURCE,
    PART_OLD_PRIMARY,
    PART_OLD_DEPOSED_LIST,
    PART_OLD_DEPOSED,
    PART_COUNT
};

enum {
    ANY_TYPE = -1,
    PART_DEPTH = 6,
    NAME_MAX_BYTES = 1024,
    SHORTENED_START_SIZE = 129,
    SHORTENED_DIGEST_DIGITS = 32,
};

static const struct place {
    const char *key; /* NULL for any. */
    enum part parent;
    int type;
    enum part part;
    bool entered;
} places[] = {
    {"module", PART_RESOURCE, SCAN_STRING, PART_MODULE, false},
    {"mode", PART_RESOURCE, SCAN_STRING, PART_MODE, false},
    {"type", PART_RESOURCE, SCAN_STRING, PART_TYPE, false},
    {"name", PART_RESOURCE, SCAN_STRING, PART_NAME, false},
    {"provider", PART_RESOURCE, SCAN_STRING, PART_PROVIDER, false},
    {"instances", PART_RESOURCE, SCAN_ARRAY, PART_INSTANCES, true},
    {NULL, PART_INSTANCES, SCAN_OBJECT, PART_INSTANCE, true},
    {"index_key", PART_INSTANCE, ANY_TYPE, PART_INDEX_KEY, false},
    {"deposed", PART_INSTANCE, ANY_TYPE, PART_DEPOSED, false},
    {"sensitive_attributes", PART_INSTANCE, ANY_TYPE, PART_MARKS, false},
    {NULL, PART_RESOURCES, SCAN_OBJECT, PART_RESOURCE, true},
    {NULL, PART_OUTPUTS, SCAN_OBJECT, PART_OUTPUT, false},
    {NULL, PART_NONE, SCAN_OBJECT, PART_STATE, true},
    {"version", PART_STATE, ANY_TYPE, PART_FORMAT, false},
    {"serial", PART_STATE, ANY_TYPE, PART_SERIAL, false},
    {"encrypted_data", PART_STATE, ANY_TYPE, PART_CIPHERTEXT, false},
    {"encryption_version", PART_STATE, SCAN_STRING, PART_ENCRYPTION, false},
    {"outputs", PART_STATE, SCAN_OBJECT, PART_OUTPUTS, true},
    {"outputs", PART_STATE, SCAN_NULL, PART_OUTPUTS, false},
    {"resources", PART_STATE, SCAN_ARRAY, PART_RESOURCES, true},
    {"resources", PART_STATE, SCAN_NULL, PART_RESOURCES, false},
    {"modules", PART_STATE, SCAN_ARRAY, PART_OLD_MODULES, true},
    {NULL, PART_OLD_MODULES, SCAN_OBJECT, PART_OLD_MODULE, true},
    {"path", PART_OLD_MODULE, SCAN_ARRAY, PART_OLD_PATH, false},
    {"outputs", PART_OLD_MODULE, SCAN_OBJECT, PART_OLD_OUTPUTS, true},
    {"resources", PART_OLD_MODULE, SCAN_OBJECT, PART_OLD_RESOURCES, true},
    {NULL, PART_OLD_OUTPUTS, SCAN_OBJECT, PART_OLD_OUTPUT, false},
    {NULL, PART_OLD_RESOURCES, SCAN_OBJECT, PART_OLD_RESOURCE, true},
    {"provider", PART_OLD_RESOURCE, SCAN_STRING, PART_PROVIDER, false},
    {"primary", PART_OLD_RESOURCE, SCAN_OBJECT, PART_OLD_PRIMARY, false},
    {"deposed", PART_OLD_RESOURCE, SCAN_ARRAY, PART_OLD_DEPOSED_LIST, true},
    {NULL, PART_OLD_DEPOSED_LIST, SCAN_OBJECT, PART_OLD_DEPOSED, false},
};

/* A resource's name may follow its instances, and a module's path its resources. So until the end,
 * a resource's address lacks its module, and an item's is only what follows its resource's. */
struct splitter {
    struct scanner *scanner;
    enum status status; /* Of the memory budget. After a failure, the rest is ignored. */
    struct error error;
    struct buf window; /* The bytes from `window_at` on. */
    int64_t window_at;
    int64_t needed_from; /* The end of the last value that was dealt with. */
    enum part parts[PART_DEPTH + 1];
    struct tree tree;
    struct buf canonical;
    int64_t format;
    bool seen[PART_COUNT];

    /* The format may come last, so both layouts are read and one is chosen at the end. */
    struct inventory current;
    struct inventory old;
    struct resource *resource; /* The one that is open. */
    bool is_data;
    bool outline;
    struct tfstate_extent index_key_at; /* This and the next two: of the instance that is open. */
    struct tfstate_extent deposed_at;
    bool has_marks;
    size_t first_item;     /* Of that resource. */
    struct buf old_key;    /* Its "[0]". */
    struct buf old_module; /* Of the module that is open, with where its parts start. */
    size_t first_resource;
    size_t first_output;
};

static struct resource *add_resource(struct resource ***list, size_t *count)
{
    struct resource *resource = mem_alloc(sizeof(*resource));

    *resource = (struct resource){.module = mem_strdup(""),
                                  .type = mem_strdup(""),
                                  .name = mem_strdup(""),
                                  .provider = mem_strdup("")};
    *list = mem_grow(*list, *count, sizeof(struct resource *));
    (*list)[(*count)++] = resource;
    return resource;
}

static struct tfstate_extent extent_of(const struct scan_value *value)
{
    return (struct tfstate_extent){value->start, value->end - value->start};
}

static struct span bytes_at(const struct splitter *splitter, struct tfstate_extent at)
{
    return span_slice(buf_span(&splitter->window), (size_t)(at.offset - splitter->window_at),
                      (size_t)at.len);
}

static bool has_memory(struct splitter *splitter, size_t bytes)
{
    if (splitter->status == ST_OK) {
        splitter->status = budget_reserve(bytes, &splitter->error);
    }
    return splitter->status == ST_OK;
}

/* NULL if there is no such value, or no memory for it. */
static const struct tree_node *parse_at(struct splitter *splitter, struct tfstate_extent at)
{
    struct span json = at.len == 0 ? SPAN("") : bytes_at(splitter, at);

    return at.len > 0 && has_memory(splitter, tree_memory_bytes(json))
               ? tree_parse(&splitter->tree, json)
               : NULL;
}

/* For a name that each of a resource's instances repeats, in its address or beside it. A very long
 * one is replaced by its start and its digest, which tell it apart just as well. */
static void set_name(char **name, struct span text)
{
    char start[SHORTENED_START_SIZE];

    item_set_text(name, text);
    if (strlen(*name) > NAME_MAX_BYTES) {
        text_copy(start, sizeof(start), *name);
        free(*name);
        *name = mem_printf("%s\u2026%.*s", start, SHORTENED_DIGEST_DIGITS,
                           sha256_to_hex(sha256_of(text)).text);
    }
}

static void set_name_from(struct splitter *splitter, char **name, const struct scan_value *value)
{
    SCOPED(buf) text = {0};

    node_add_text(&text, parse_at(splitter, extent_of(value)));
    set_name(name, buf_span(&text));
}

/* The scanner's own copy of a key may be clipped. */
static const struct tree_node *parse_key(struct splitter *splitter, const struct scan_value *value)
{
    return parse_at(splitter,
                    (struct tfstate_extent){value->key_start, value->start - value->key_start});
}

static struct item *add_item(struct splitter *splitter, struct inventory *inventory,
                             const struct scan_value *value, bool parsed)
{
    struct item item = {.resource = splitter->resource, .at = extent_of(value)};
    const struct tree_node *object =
        parsed || splitter->has_marks ? parse_at(splitter, item.at) : NULL;

    if (object != NULL) {
        item_add_marked(object, &inventory->marked);
    }
    if (object != NULL && parsed) {
        item_describe(&item, object, &splitter->canonical);
    } else {
        item.fingerprint = sha256_of(bytes_at(splitter, item.at));
        item.id = mem_strdup("");
        item.arn = mem_strdup("");
        item.name = mem_strdup("");
    }
    inventory->items = mem_grow(inventory->items, inventory->count, sizeof(item));
    inventory->items[inventory->count] = item;
    return &inventory->items[inventory->count++];
}

static void add_instance(struct splitter *splitter, const struct scan_value *value)
{
    struct item *item = add_item(splitter, &splitter->current, value, !splitter->outline);
    const struct tree_node *key = parse_at(splitter, splitter->index_key_at);
    SCOPED(buf) suffix = {0};
    SCOPED(buf) text = {0};

    node_add_text(&text, key);
    if (node_is(key, SCAN_STRING)) {
        item->key = ITEM_KEY_STRING;
        address_add_key(&suffix, buf_span(&text));
    } else if (node_is(key, SCAN_NUMBER)) {
        item->key = ITEM_KEY_NUMBER;
        buf_printf(&suffix, "[%s]", buf_text(&text));
    }
    buf_truncate(&text, 0);
    node_add_text(&text, parse_at(splitter, splitter->deposed_at));
    item->deposed = text.len > 0;
    if (item->deposed) {
        address_add_deposed(&suffix, buf_span(&text));
    }
    item->address = span_dup(buf_span(&suffix));
}

static void add_old_instance(struct splitter *splitter, const struct scan_value *value,
                             bool deposed)
{
    struct item *item = add_item(splitter, &splitter->old, value, true);
    SCOPED(buf) suffix = {0};

    buf_add(&suffix, buf_span(&splitter->old_key));
    if (deposed) {
        /* The key that the clients give it when they upgrade the state. */
        SCOPED_FREE char *key = mem_printf("%08" PRIx64, value->index + 1);

        address_add_deposed(&suffix, span_of(key));
    }
    item->key = splitter->old_key.len > 0 ? ITEM_KEY_NUMBER : ITEM_KEY_NONE;
    item->deposed = deposed;
    item->address = span_dup(buf_span(&suffix));
}

static void add_output(struct splitter *splitter, struct inventory *inventory,
                       const struct scan_value *value)
{
    struct resource *output = add_resource(&inventory->outputs, &inventory->output_count);

    item_set_from_node(&output->name, parse_key(splitter, value));
    output->address = mem_printf("output.%s", output->name);
    output->at = (struct tfstate_extent){value->key_start, value->end - value->key_start};
    splitter->resource = output;

    struct item *item = add_item(splitter, inventory, value, true);
    item->kind = ITEM_OUTPUT;
    item->address = mem_strdup("");
}

static void open_resource(struct splitter *splitter, struct inventory *inventory)
{
    splitter->resource = add_resource(&inventory->resources, &inventory->resource_count);
    splitter->first_item = inventory->count;
    splitter->is_data = false;
}

/* Its key is "type.name", perhaps with "data." before and ".0" after. */
static void name_old_resource(struct splitter *splitter, const struct scan_value *value)
{
    SCOPED_FREE char *key = NULL;

    item_set_from_node(&key, parse_key(splitter, value));
    splitter->is_data = span_starts_with(span_of(key), "data.");

    char *rest = key + (splitter->is_data ? strlen("data.") : 0);
    set_name(&splitter->resource->type, span_of(strsep(&rest, ".")));
    set_name(&splitter->resource->name, span_of(strsep(&rest, ".")));
    buf_truncate(&splitter->old_key, 0);
    if (rest != NULL) {
        SCOPED_FREE char *index = NULL;

        set_name(&index, span_of(rest));
        buf_printf(&splitter->old_key, "[%s]", index);
    }
}

static void close_resource(struct splitter *splitter, struct inventory *inventory,
                           const struct scan_value *value)
{
    struct resource *resource = splitter->resource;

    resource->at = extent_of(value);
    resource->address =
        mem_printf("%s%s.%s", splitter->is_data ? "data." : "", resource->type, resource->name);
    for (size_t i = splitter->first_item; i < inventory->count; i++) {
        inventory->items[i].kind = splitter->is_data ? ITEM_DATA : ITEM_MANAGED;
    }
}

/* Its first step is "root". */
static void read_old_path(struct splitter *splitter, const struct tree_node *path)
{
    buf_truncate(&splitter->old_module, 0);
    for (size_t i = 1; path != NULL && i < path->count; i++) {
        buf_add_text(&splitter->old_module, i == 1 ? "module." : ".module.");
        node_add_text(&splitter->old_module, &path->children[i]);
    }
}

static void close_old_module(struct splitter *splitter)
{
    struct inventory *old = &splitter->old;
    SCOPED_FREE char *module = NULL;

    set_name(&module, buf_span(&splitter->old_module));
    while (splitter->first_resource < old->resource_count && has_memory(splitter, 0)) {
        item_set_text(&old->resources[splitter->first_resource++]->module, span_of(module));
    }
    while (splitter->first_output < old->output_count && has_memory(splitter, 0)) {
        item_set_text(&old->outputs[splitter->first_output++]->module, span_of(module));
    }
    buf_truncate(&splitter->old_module, 0);
}

static const struct place *place_of(const struct splitter *splitter, const struct scan_value *value)
{
    static const struct place nowhere = {.part = PART_NONE};
    enum part parent = value->depth == 0 ? PART_NONE : splitter->parts[value->depth - 1];

    for (const struct place *place = places; place < places + COUNT_OF(places); place++) {
        if (place->parent == parent &&
            (place->type == ANY_TYPE || place->type == (int)value->type) &&
            (place->key == NULL || scan_text_names(&value->key, place->key))) {
            return place;
        }
    }
    return &nowhere;
}

static bool enter(void *self, const struct scan_value *value)
{
    struct splitter *splitter = self;
    const struct place *place = place_of(splitter, value);

    if (splitter->status != ST_OK) {
        return false;
    }
    splitter->parts[value->depth] = place->part;
    if (place->part == PART_RESOURCE) {
        open_resource(splitter, &splitter->current);
    } else if (place->part == PART_INSTANCE) {
        splitter->index_key_at = splitter->deposed_at = (struct tfstate_extent){0};
        splitter->has_marks = false;
    } else if (place->part == PART_OLD_RESOURCE) {
        open_resource(splitter, &splitter->old);
        name_old_resource(splitter, value);
    }
    return place->entered;
}

static void leave_resource_part(struct splitter *splitter, enum part part,
                                const struct scan_value *value)
{
    struct resource *resource = splitter->resource;

    switch (part) {
    case PART_MODULE:
        set_name_from(splitter, &resource->module, value);
        break;
    case PART_TYPE:
        set_name_from(splitter, &resource->type, value);
        break;
    case PART_NAME:
        set_name_from(splitter, &resource->name, value);
        break;
    case PART_PROVIDER:
        set_name_from(splitter, &resource->provider, value);
        break;
    case PART_MODE:
        splitter->is_data = span_equals(scan_text_span(&value->text), SPAN("data"));
        break;
    case PART_INSTANCES:
        resource->instances_at = extent_of(value);
        break;
    case PART_INSTANCE:
        add_instance(splitter, value);
        break;
    case PART_OLD_PRIMARY:
    case PART_OLD_DEPOSED:
        add_old_instance(splitter, value, part == PART_OLD_DEPOSED);
        break;
    default:
        break;
    }
}

static void leave(void *self, const struct scan_value *value)
{
    struct splitter *splitter = self;
    enum part part = place_of(splitter, value)->part;

    if (splitter->status != ST_OK) {
        return;
    }
    /* An instance stays in the window until it is whole. */
    if (value->depth > 0 && splitter->parts[value->depth - 1] == PART_INSTANCE) {
        if (part == PART_MARKS) {
            splitter->has_marks = !span_equals(bytes_at(splitter, extent_of(value)), SPAN("[]"));
        } else if (part != PART_NONE) {
            *(part == PART_DEPOSED ? &splitter->deposed_at : &splitter->index_key_at) =
                extent_of(value);
        }
        return;
    }
    splitter->seen[part] = part != PART_ENCRYPTION || value->text.len > 0;
    switch (part) {
    case PART_FORMAT:
        if (value->type == SCAN_NUMBER) {
            text_to_number(scan_text_span(&value->text), INT64_MAX, &splitter->format);
        }
        break;
    case PART_SERIAL:
        splitter->current.serial_at = extent_of(value);
        break;
    case PART_RESOURCES:
        splitter->current.resources_at = extent_of(value);
        break;
    case PART_OUTPUTS:
        splitter->current.outputs_at = extent_of(value);
        break;
    case PART_OUTPUT:
    case PART_OLD_OUTPUT:
        add_output(splitter, part == PART_OUTPUT ? &splitter->current : &splitter->old, value);
        break;
    case PART_RESOURCE:
    case PART_OLD_RESOURCE:
        close_resource(splitter, part == PART_RESOURCE ? &splitter->current : &splitter->old,
                       value);
        break;
    case PART_OLD_PATH:
        read_old_path(splitter, parse_at(splitter, extent_of(value)));
        break;
    case PART_OLD_MODULE:
        close_old_module(splitter);
        break;
    default:
        leave_resource_part(splitter, part, value);
    }
    splitter->needed_from = value->end;
    has_memory(splitter, tree_memory_bytes(SPAN("")));
}

struct splitter *splitter_new(void)
{
    struct splitter *splitter = mem_alloc(sizeof(*splitter));
    struct scan_visitor visitor = {enter, leave, splitter, PART_DEPTH};

    splitter->scanner = scanner_new(visitor, SCAN_DEPTH_MAX, SCAN_VECTOR);
    return splitter;
}

void splitter_free(struct splitter *splitter)
{
    if (splitter != NULL) {
        scanner_free(splitter->scanner);
        buf_release(&splitter->window);
        tree_release(&splitter->tree);
        buf_release(&splitter->canonical);
        inventory_release(&splitter->current);
        inventory_release(&splitter->old);
        buf_release(&splitter->old_key);
        buf_release(&splitter->old_module);
        free(splitter);
    }
}

void splitter_add(struct splitter *splitter, struct span bytes)
{
    struct buf *window = &splitter->window;

    if (!has_memory(splitter, bytes.len)) {
        return;
    }
    buf_add(window, bytes);
    scanner_add(splitter->scanner, bytes);

    size_t done = (size_t)(splitter->needed_from - splitter->window_at);
    if (done > 0) {
        memmove(window->data, window->data + done, window->len - done);
        buf_truncate(window, window->len - done);
        splitter->window_at = splitter->needed_from;
    }
}

enum status splitter_finish(struct splitter *splitter, struct inventory *inventory,
                            struct error *err)
{
    const bool *seen = splitter->seen;
    enum status status = scanner_finish(splitter->scanner, err);

    if (splitter->status != ST_OK) {
        *err = splitter->error;
        return splitter->status;
    }
    if (status != ST_OK) {
        return status;
    }
    if (seen[PART_CIPHERTEXT] && (!seen[PART_FORMAT] || seen[PART_ENCRYPTION])) {
        return error_refuse(err, CAUSE_OPAQUE,
                            "it is opaque: OpenTofu encrypted it, and only a client with the key "
                            "can read what it holds");
    }
    if (splitter->format < 1 || splitter->format > 4) {
        return error_refuse(err, CAUSE_OPAQUE,
                            "it is opaque: its format is none of 1 to 4, which this server reads");
    }
    struct inventory *chosen = splitter->format == 4 ? &splitter->current : &splitter->old;
    if ((status = inventory_complete(chosen, err)) != ST_OK) {
        return status;
    }
    chosen->format = splitter->format;
    *inventory = *chosen;
    *chosen = (struct inventory){0};
    return ST_OK;
}

static void add_to_splitter(void *splitter, struct span bytes)
{
    splitter_add(splitter, bytes);
}

static enum status split(struct body *body, bool outline, struct inventory *inventory,
                         struct error *err)
{
    struct splitter *splitter = splitter_new();

    splitter->outline = outline;
    body_visit(body, add_to_splitter, splitter);
    enum status status = splitter_finish(splitter, inventory, err);
    splitter_free(splitter);
    return status;
}

enum status inventory_read(struct body *body, struct inventory *inventory, struct error *err)
{
    return split(body, false, inventory, err);
}

enum status inventory_outline(struct body *body, struct inventory *inventory, struct error *err)
{
    return split(body, true, inventory, err);
}
