#include "backend/tfstate/references.h"

#include <string.h>

#include "backend/tfstate/excerpts.h"
#include "backend/tfstate/fields.h"
#include "backend/tfstate/inventory.h"
#include "base/budget.h"
#include "base/net.h"
#include "base/text.h"

CODEC_DEFINE(state_reference, STATE_REFERENCE_FIELDS)

/* Where a data source reads. What is not known stays empty. */
struct place {
    struct buf host;
    struct buf name;
    struct buf location;
};

static void place_release(struct place *place)
{
    buf_release(&place->host);
    buf_release(&place->name);
    buf_release(&place->location);
}

/* Gives the text at a path such as "config.address", to free; or `fallback` if there is none. */
static char *attribute_text(const struct tree_node *attributes, const char *path,
                            const char *fallback)
{
    /* The format of Terraform 0.11 has the whole path as one key. */
    const struct tree_node *node = node_member(attributes, span_of(path));
    SCOPED(buf) text = {0};
    SCOPED(buf) valid = {0};

    if (node == NULL) {
        struct span rest = span_of(path);
        struct span key;

        for (node = attributes; rest.len > 0;) {
            span_cut(&rest, '.', &key);
            node = node_member(node, key);
            /* The config is stored beside its type, and a nested block may be a list of one. */
            node = span_equals(key, SPAN("config")) ? node_member(node, SPAN("value")) : node;
            node = node_is(node, SCAN_ARRAY) ? node_element(node, 0) : node;
        }
    }
    node_add_text(&text, node);
    text_add_valid(&valid, text.len > 0 ? buf_span(&text) : span_of(fallback));
    return mem_strdup(buf_text(&valid));
}

/* A proxy may put a path of its own in front of /state/ and /outputs/. */
static void add_name_in_path(struct buf *name, const char *path)
{
    const char *state = strstr(path, "/state/");
    const char *outputs = strstr(path, "/outputs/");
    const char *route = state == NULL || (outputs != NULL && outputs < state) ? outputs : state;
    const char *gitlab = strstr(path, "/api/v4/projects/");
    SCOPED(buf) decoded = {0};

    if (route != NULL && (gitlab == NULL || gitlab > route) &&
        text_add_url_decoded(&decoded, span_of(strchr(route + 1, '/') + 1))) {
        text_add_valid(name, buf_span(&decoded));
    }
}

static void locate_http(const struct tree_node *attributes, struct place *place)
{
    SCOPED_FREE char *address = attribute_text(attributes, "config.address", "");
    SCOPED(net_url) url = {0};

    if (net_url_parse(&url, address)) {
        buf_add_text(&place->host, url.authority);
        buf_printf(&place->location, "%s://%s%s", url.scheme, url.authority, url.path);
        add_name_in_path(&place->name, url.path);
    }
}

static void locate_remote(const struct tree_node *attributes, struct place *place)
{
    SCOPED_FREE char *host = attribute_text(attributes, "config.hostname", "app.terraform.io");
    SCOPED_FREE char *organization = attribute_text(attributes, "config.organization", "");
    SCOPED_FREE char *prefix = attribute_text(attributes, "config.workspaces.prefix", "");
    SCOPED_FREE char *selected = attribute_text(attributes, "workspace", "");
    SCOPED_FREE char *name = attribute_text(attributes, "config.workspaces.name", selected);
    bool has_prefix = span_starts_with(span_of(name), prefix);

    buf_add_text(&place->host, host);
    buf_printf(&place->name, "%s/%s%s", organization, has_prefix ? "" : prefix, name);
    buf_printf(&place->location, "hcp://%s/%s", host, place->name.data);
}

/* The host is in the provider's configuration, which a state does not record. */
static void locate_tfe_outputs(const struct tree_node *attributes, struct place *place)
{
    SCOPED_FREE char *organization = attribute_text(attributes, "organization", "");
    SCOPED_FREE char *workspace = attribute_text(attributes, "workspace", "");

    buf_printf(&place->name, "%s/%s", organization, workspace);
}

static void locate_s3(const struct tree_node *attributes, struct place *place)
{
    SCOPED_FREE char *bucket = attribute_text(attributes, "config.bucket", "");
    SCOPED_FREE char *key = attribute_text(attributes, "config.key", "");
    SCOPED_FREE char *folder = attribute_text(attributes, "config.workspace_key_prefix", "env:");
    SCOPED_FREE char *workspace = attribute_text(attributes, "workspace", "default");

    if (text_equals(workspace, "default")) {
        buf_printf(&place->location, "s3://%s/%s", bucket, key);
    } else {
        buf_printf(&place->location, "s3://%s/%s/%s/%s", bucket, folder, workspace, key);
    }
}

static void locate_local(const struct tree_node *attributes, struct place *place)
{
    SCOPED_FREE char *path = attribute_text(attributes, "config.path", "terraform.tfstate");
    SCOPED_FREE char *folder =
        attribute_text(attributes, "config.workspace_dir", "terraform.tfstate.d");
    SCOPED_FREE char *workspace = attribute_text(attributes, "workspace", "default");

    if (text_equals(workspace, "default")) {
        buf_add_text(&place->location, path);
    } else {
        buf_printf(&place->location, "%s/%s/terraform.tfstate", folder, workspace);
    }
}

static const struct {
    const char *via;
    void (*locate)(const struct tree_node *attributes, struct place *place);
} locators[] = {
    {"http", locate_http},    {"remote", locate_remote},
    {"cloud", locate_remote}, {"s3", locate_s3},
    {"local", locate_local},  {REFERENCE_TYPE_TFE_OUTPUTS, locate_tfe_outputs},
};

/* A module's key is a value, and may be secret. */
static void add_without_keys(struct buf *out, const char *address)
{
    bool in_key = false;
    bool in_quotes = false;

    for (const char *c = address; *c != '\0'; c++) {
        if (in_quotes && *c == '\\' && c[1] != '\0') {
            c++;
        } else if (in_key && *c == '"') {
            in_quotes = !in_quotes;
        } else if (!in_quotes && (*c == '[' || *c == ']')) {
            in_key = *c == '[';
        } else if (!in_key) {
            buf_add_char(out, *c);
        }
    }
}

/* `distinct` has each reference under its own JSON text. */
static void add_reference(const struct resource *resource, const struct tree_node *attributes,
                          json_t *distinct)
{
    SCOPED_FREE char *via = text_equals(resource->type, REFERENCE_TYPE_TFE_OUTPUTS)
                                ? mem_strdup(resource->type)
                                : attribute_text(attributes, "backend", "");
    SCOPED(place) place = {0};
    SCOPED(buf) address = {0};
    SCOPED(buf) key = {0};

    for (size_t i = 0; i < COUNT_OF(locators); i++) {
        if (text_equals(via, locators[i].via)) {
            locators[i].locate(attributes, &place);
        }
    }
    add_without_keys(&address, resource->address);
    json_t *reference = state_reference_encode(&(struct state_reference){
        .address = buf_text(&address),
        .via = via,
        .host = place.host.data,
        .name = place.name.data,
        .location = place.location.data,
    });
    doc_dump(reference, &key);
    json_object_set_new(distinct, buf_text(&key), reference);
}

static bool reads_a_state(const struct item *item)
{
    return item->kind == ITEM_DATA &&
           (text_equals(item->resource->type, REFERENCE_TYPE_REMOTE_STATE) ||
            text_equals(item->resource->type, REFERENCE_TYPE_TFE_OUTPUTS));
}

enum status state_references_read(struct body *body, json_t *references, struct error *err)
{
    SCOPED(inventory) inventory = {0};
    SCOPED(excerpts) excerpts = {0};
    SCOPED(tree) tree = {0};
    json_auto_t *distinct = json_object();
    size_t offset = 0;
    enum status status = inventory_outline(body, &inventory, err);

    for (size_t i = 0; status == ST_OK && i < inventory.count; i++) {
        if (reads_a_state(&inventory.items[i])) {
            excerpts_ask(&excerpts, inventory.items[i].at);
        }
    }
    if (status == ST_OK) {
        status = excerpts_fetch(&excerpts, body, err);
    }
    for (size_t i = 0; status == ST_OK && i < inventory.count; i++) {
        const struct item *item = &inventory.items[i];

        if (!reads_a_state(item)) {
            continue;
        }
        struct span json = span_slice(buf_span(&excerpts.bytes), offset, (size_t)item->at.len);
        offset += json.len;
        status = budget_reserve(2 * tree_memory_bytes(json), err);
        if (status == ST_OK) {
            add_reference(item->resource, instance_attributes(tree_parse(&tree, json)), distinct);
        }
    }
    for (void *at = json_object_iter(distinct); status == ST_OK && at != NULL;
         at = json_object_iter_next(distinct, at)) {
        json_array_append(references, json_object_iter_value(at));
    }
    return status;
}

bool state_reference_is_to(const struct state_reference *reference, const char *name)
{
    bool lacks_organization = span_starts_with(span_of(reference->name), "/");

    return text_equals(reference->name, lacks_organization ? strchr(name, '/') : name);
}

bool state_reference_is_unknown(const struct state_reference *reference)
{
    return text_equals(reference->via, "http") && reference->location == NULL;
}
