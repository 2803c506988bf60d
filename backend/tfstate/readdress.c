#include "backend/tfstate/readdress.h"

#include <string.h>

#include "backend/tfstate/dependencies.h"
#include "backend/tfstate/excerpts.h"
#include "base/budget.h"
#include "base/text.h"

struct copying {
    const struct readdress *request;
    const struct item **items; /* The covered ones, in the order of the state. */
    size_t count;
    struct excerpts excerpts;
    size_t read; /* How much of the excerpts has been used. */
    /* The two addresses without keys, which is how dependencies and providers name a module. */
    struct address old_name;
    struct address new_name;
    json_t *in_source; /* Each state's resources, by such names. */
    json_t *in_target;
    struct tree tree;
    struct buf out;
};

static void copying_release(struct copying *copying)
{
    free((void *)copying->items);
    excerpts_release(&copying->excerpts);
    address_release(&copying->old_name);
    address_release(&copying->new_name);
    json_decref(copying->in_source);
    json_decref(copying->in_target);
    tree_release(&copying->tree);
    buf_release(&copying->out);
}

/* The "aws_vpc." or "data.aws_vpc." of a resource's address. */
static struct span type_of(const struct address *address)
{
    struct span resource =
        span_slice(buf_span(&address->text), address->resource_at, address->resource_len);

    while (resource.len > 0 && resource.data[resource.len - 1] != '.') {
        resource.len--;
    }
    return resource;
}

enum status readdress_check(const struct address *address, const struct address *as,
                            struct error *err)
{
    if (address->scope == ADDRESS_DEPOSED || as->scope == ADDRESS_DEPOSED) {
        return error_refuse(err, CAUSE_BAD_REQUEST,
                            "a deposed object moves only with its instance. Name the instance");
    }
    if (span_starts_with(buf_span(&address->text), "output.")) {
        return error_refuse(err, CAUSE_BAD_REQUEST,
                            "an output cannot be moved. Move its block to the other "
                            "configuration, and the next apply of each stack updates its outputs");
    }
    if (!span_equals(type_of(address), type_of(as))) {
        return error_refuse(err, CAUSE_BAD_REQUEST,
                            "%s cannot become %s. A module can only become a module, and a "
                            "resource one of the same type. Give the whole new address",
                            buf_text(&address->text), buf_text(&as->text));
    }
    return ST_OK;
}

bool readdress_covers(const struct address *address, const struct item *item)
{
    return item->kind != ITEM_OUTPUT && address_covers(address, item->address);
}

static void add_string(struct buf *out, struct span text)
{
    SCOPED(buf) valid = {0};

    text_add_valid(&valid, text);
    json_auto_t *string = doc_string(buf_text(&valid));
    SCOPED_FREE char *json = json_dumps(string, JSON_ENCODE_ANY);
    buf_add_text(out, json);
}

/* Adds the string that `node` holds, with `as` in the place of a start that `old` covers. */
static void add_renamed(struct buf *out, const struct tree_node *node, const struct address *old,
                        const struct address *as)
{
    SCOPED(buf) text = {0};

    node_add_text(&text, node);
    if (old->scope != ADDRESS_MODULE ||
        !(address_covers(old, buf_text(&text)) || buf_equals(&text, buf_span(&old->text)))) {
        buf_add(out, node->raw);
        return;
    }
    SCOPED_FREE char *renamed = mem_printf("%s%s", buf_text(&as->text), text.data + old->text.len);
    add_string(out, span_of(renamed));
}

/* Clients pass over a dependency on what the state lacks, so that is kept, and counts again if the
 * two meet again. But where the target has something else under that name, it would be false. */
static bool would_mislead(const struct copying *copying, const char *dependency)
{
    return !address_covers(&copying->old_name, dependency) &&
           (address_covers(&copying->new_name, dependency) ||
            (json_object_get(copying->in_source, dependency) != NULL &&
             json_object_get(copying->in_target, dependency) != NULL));
}

static void add_dependencies(struct copying *copying, const struct tree_node *list)
{
    const char *joint = "";

    buf_add_char(&copying->out, '[');
    for (size_t i = 0; i < list->count; i++) {
        SCOPED(buf) dependency = {0};

        node_add_text(&dependency, &list->children[i]);
        if (!would_mislead(copying, buf_text(&dependency))) {
            buf_add_text(&copying->out, joint);
            add_renamed(&copying->out, &list->children[i], &copying->old_name, &copying->new_name);
            joint = ",";
        }
    }
    buf_add_char(&copying->out, ']');
}

/* Starts a member of the object that is open. */
static void add_key(struct buf *out, struct span raw_key)
{
    buf_add_text(out, out->data[out->len - 1] == '{' ? "" : ",");
    buf_add(out, raw_key);
    buf_add_char(out, ':');
}

/* OpenTofu gives an instance its own provider, if the provider has for_each. */
static void add_member(struct copying *copying, const struct tree_node *member)
{
    add_key(&copying->out, node_raw_key(member));
    if (span_equals(member->key, SPAN("provider"))) {
        add_renamed(&copying->out, member, &copying->old_name, &copying->new_name);
    } else if (span_equals(member->key, SPAN("dependencies")) && node_is(member, SCAN_ARRAY)) {
        add_dependencies(copying, member);
    } else if (span_equals(member->key, SPAN("module"))) {
        add_renamed(&copying->out, member, copying->request->address, copying->request->as);
    } else {
        buf_add(&copying->out, member->raw);
    }
}

static bool changes_key(const struct readdress *request)
{
    return request->address->scope == ADDRESS_INSTANCE || request->as->scope == ADDRESS_INSTANCE;
}

static struct span next_excerpt(struct copying *copying, int64_t len)
{
    struct span text = span_slice(buf_span(&copying->excerpts.bytes), copying->read, (size_t)len);

    copying->read += text.len;
    return text;
}

static void add_instance(struct copying *copying, struct span text)
{
    const struct address *as = copying->request->as;
    const struct tree_node *instance = tree_parse(&copying->tree, text);
    struct span key = span_slice(buf_span(&as->text), as->resource_at + as->resource_len, SIZE_MAX);

    buf_add_char(&copying->out, '{');
    if (as->scope == ADDRESS_INSTANCE) {
        add_key(&copying->out, SPAN("\"index_key\""));
        if (span_starts_with(key, "[\"")) {
            add_string(&copying->out, buf_span(&as->key));
        } else {
            buf_add(&copying->out, span_slice(key, 1, key.len - 2));
        }
    }
    for (size_t i = 0; i < instance->count; i++) {
        if (!changes_key(copying->request) ||
            !span_equals(instance->children[i].key, SPAN("index_key"))) {
            add_member(copying, &instance->children[i]);
        }
    }
    buf_add_char(&copying->out, '}');
}

/* The parts of a resource before and after its instances, without the brackets. */
static struct tfstate_extent front_of(const struct resource *resource)
{
    return (struct tfstate_extent){resource->at.offset,
                                   resource->instances_at.offset - resource->at.offset};
}

static struct tfstate_extent back_of(const struct resource *resource)
{
    int64_t start = resource->instances_at.offset + resource->instances_at.len;

    return (struct tfstate_extent){start, resource->at.offset + resource->at.len - start};
}

/* Leaves the list of its instances open. */
static void open_resource(struct copying *copying, const struct resource *resource)
{
    const struct address *as = copying->request->as;
    bool is_named = as->scope != ADDRESS_MODULE;
    SCOPED(buf) text = {0};

    buf_add(&text, next_excerpt(copying, front_of(resource).len));
    buf_add_text(&text, "[]");
    buf_add(&text, next_excerpt(copying, back_of(resource).len));

    const struct tree_node *old = tree_parse_checked(&copying->tree, buf_span(&text));
    buf_add_char(&copying->out, '{');
    if (is_named && as->resource_at > 0) {
        add_key(&copying->out, SPAN("\"module\""));
        add_string(&copying->out, span_slice(buf_span(&as->text), 0, as->resource_at - 1));
    }
    if (is_named) {
        add_key(&copying->out, SPAN("\"name\""));
        add_string(&copying->out, span_slice(buf_span(&as->text), as->resource_at + type_of(as).len,
                                             as->resource_len - type_of(as).len));
    }
    for (size_t i = 0; old != NULL && i < old->count; i++) {
        struct span key = old->children[i].key;

        if (!span_equals(key, SPAN("instances")) &&
            !(is_named && (span_equals(key, SPAN("module")) || span_equals(key, SPAN("name")))) &&
            !(changes_key(copying->request) && span_equals(key, SPAN("each")))) {
            add_member(copying, &old->children[i]);
        }
    }
    buf_add_text(&copying->out, ",\"instances\":[");
}

static bool starts_resource(const struct copying *copying, size_t place)
{
    return place == 0 || copying->items[place]->resource != copying->items[place - 1]->resource;
}

static enum status write_copy(struct copying *copying, struct body **copy, struct error *err)
{
    for (size_t i = 0; i < copying->count; i++) {
        if (starts_resource(copying, i)) {
            excerpts_ask(&copying->excerpts, front_of(copying->items[i]->resource));
            excerpts_ask(&copying->excerpts, back_of(copying->items[i]->resource));
        }
        excerpts_ask(&copying->excerpts, copying->items[i]->at);
    }
    enum status status = excerpts_fetch(&copying->excerpts, copying->request->source.body, err);

    if (status == ST_OK) {
        status = budget_reserve(tree_memory_bytes(buf_span(&copying->excerpts.bytes)), err);
    }
    buf_add_text(&copying->out, "{\"version\":4,\"serial\":1,\"lineage\":\"\",\"resources\":[");
    for (size_t i = 0; status == ST_OK && i < copying->count; i++) {
        buf_add_text(&copying->out, i == 0 ? "" : starts_resource(copying, i) ? "]}," : ",");
        if (starts_resource(copying, i)) {
            open_resource(copying, copying->items[i]->resource);
        }
        add_instance(copying, next_excerpt(copying, copying->items[i]->at.len));
    }
    buf_add_text(&copying->out, copying->count > 0 ? "]}]}" : "]}");
    if (status == ST_OK) {
        *copy = body_of_bytes(buf_span(&copying->out));
    }
    return status;
}

static enum status refuse_item(const struct readdress *request, const char *address,
                               const char *problem, struct error *err)
{
    SCOPED_FREE char *shown = secrets_hide_keys(request->secrets, address);

    return error_refuse(err, CAUSE_NOT_MOVABLE, "%s %s", shown, problem);
}

static enum status check_covered_item(const struct readdress *request, const struct item *item,
                                      struct error *err)
{
    const struct buf *as = &request->as->text;

    if (as->data[as->len - 1] == ']' && item->address[request->address->text.len] == '[') {
        return refuse_item(request, item->address,
                           "has a key, and so has the new address. Name one instance, or give a "
                           "new address without a key",
                           err);
    }
    return item->at.offset > item->resource->instances_at.offset
               ? ST_OK
               : refuse_item(request, item->address, "is in a shape that no client writes", err);
}

static enum status check_address_free(const struct readdress *request, struct error *err)
{
    for (size_t i = 0; i < request->target->count; i++) {
        if (readdress_covers(request->as, &request->target->items[i])) {
            return refuse_item(request, request->target->items[i].address,
                               "is in the other state already. Give another address with --as, or "
                               "move the resources or instances one by one",
                               err);
        }
    }
    return ST_OK;
}

/* Only a single instance can come to a resource that has others. */
static enum status check_neighbours(const struct readdress *request, const struct item *coming,
                                    struct error *err)
{
    for (size_t i = 0; i < request->target->count; i++) {
        const struct item *item = &request->target->items[i];

        if (text_equals(item->resource->address, coming->resource->address) &&
            (item->key != coming->key ||
             !text_equals(item->resource->provider, coming->resource->provider))) {
            return refuse_item(request, item->address,
                               "is in the other state with another provider or kind of key, which "
                               "all instances of a resource must share. Give another address "
                               "with --as",
                               err);
        }
    }
    return ST_OK;
}

static enum status check_copy(const struct copying *copying, const struct inventory *copy,
                              struct error *err)
{
    const struct readdress *request = copying->request;

    for (size_t i = 0; i < copying->count; i++) {
        const char *old = copying->items[i]->address;
        SCOPED_FREE char *new =
            mem_printf("%s%s", buf_text(&request->as->text), old + request->address->text.len);

        if (inventory_find(copy, new) == NULL) {
            return refuse_item(request, old,
                               "cannot be stored under the new address. Give another with --as",
                               err);
        }
    }
    return copy->count > 0 && request->as->scope == ADDRESS_INSTANCE
               ? check_neighbours(request, &copy->items[0], err)
               : ST_OK;
}

static int by_offset(const void *left, const void *right)
{
    int64_t a = (*(const struct item *const *)left)->at.offset;
    int64_t b = (*(const struct item *const *)right)->at.offset;

    return (a > b) - (a < b);
}

static enum status list_covered_items(struct copying *copying, struct error *err)
{
    const struct inventory *source = copying->request->source.inventory;
    enum status status = ST_OK;

    copying->items =
        (const struct item **)mem_resize(NULL, source->count + 1, sizeof(struct item *));
    for (size_t i = 0; status == ST_OK && i < source->count; i++) {
        if (readdress_covers(copying->request->address, &source->items[i])) {
            copying->items[copying->count++] = &source->items[i];
            status = check_covered_item(copying->request, &source->items[i], err);
        }
    }
    qsort((void *)copying->items, copying->count, sizeof(struct item *), by_offset);
    return status;
}

static json_t *dependency_names_of(const struct inventory *inventory)
{
    json_t *names = json_object();

    for (size_t i = 0; i < inventory->resource_count; i++) {
        dependency_name_add(names, inventory->resources[i]);
    }
    return names;
}

enum status readdress_copy(const struct readdress *request, struct body **copy,
                           struct inventory *inventory, struct error *err)
{
    SCOPED(copying) copying = {.request = request,
                               .old_name.scope = request->address->scope,
                               .new_name.scope = request->as->scope};
    enum status status = budget_reserve(inventory_rows_bytes(request->source.inventory) +
                                            inventory_rows_bytes(request->target),
                                        err);

    if (status == ST_OK) {
        status = list_covered_items(&copying, err);
    }
    if (status == ST_OK) {
        status = check_address_free(request, err);
    }
    if (status != ST_OK) {
        return status;
    }
    address_add_without_keys(&copying.old_name.text, buf_text(&request->address->text));
    address_add_without_keys(&copying.new_name.text, buf_text(&request->as->text));
    copying.in_source = dependency_names_of(request->source.inventory);
    copying.in_target = dependency_names_of(request->target);
    status = write_copy(&copying, copy, err);
    if (status == ST_OK) {
        status = inventory_read(*copy, inventory, err);
    }
    return status == ST_OK ? check_copy(&copying, inventory, err) : status;
}
