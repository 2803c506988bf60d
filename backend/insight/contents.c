#include "backend/insight/contents.h"

#include <string.h>

#include "backend/tfstate/excerpts.h"
#include "base/budget.h"

/* The filter sees only what the reply would show, so that it cannot test guesses at a key. */
static bool matches(const struct item *item, const struct contents_query *query,
                    struct secrets *secrets)
{
    SCOPED_FREE char *shown =
        query->filter == NULL ? NULL : secrets_hide_keys(secrets, item->address);

    return shown == NULL || strcasestr(shown, query->filter) != NULL;
}

static json_t *describe_resource(const struct item *item, struct secrets *secrets)
{
    json_t *view = json_object();

    secrets_set_address(secrets, view, "address", item->address);
    doc_set_text(view, "type", item->resource->type);
    secrets_set_address(secrets, view, "module", item->resource->module);
    doc_set_text(view, "provider", item->resource->provider);
    doc_set_text(view, "mode", item->kind == ITEM_DATA ? "data" : "managed");
    return view;
}

static bool is_listed_output(const struct item *item, const struct contents_query *query)
{
    return item->kind == ITEM_OUTPUT && matches(item, query, &(struct secrets){0});
}

static enum status add_outputs(const struct side *side, const struct contents_query *query,
                               struct secrets *secrets, json_t *rows, struct error *err)
{
    const struct inventory *inventory = &side->inventory;
    SCOPED(excerpts) excerpts = {0};
    SCOPED(tree) tree = {0};
    size_t offset = 0;

    for (size_t i = 0; i < inventory->count; i++) {
        if (is_listed_output(&inventory->items[i], query)) {
            excerpts_ask(&excerpts, inventory->items[i].at);
        }
    }
    enum status status = excerpts_fetch(&excerpts, side->body, err);
    for (size_t i = 0; status == ST_OK && i < inventory->count; i++) {
        const struct item *item = &inventory->items[i];

        if (!is_listed_output(item, query)) {
            continue;
        }
        struct span json = span_slice(buf_span(&excerpts.bytes), offset, (size_t)item->at.len);
        offset += json.len;
        status = budget_reserve(2 * tree_memory_bytes(json), err);
        if (status == ST_OK) {
            json_t *view = json_object();

            paths_describe_output(item->resource->name, tree_parse(&tree, json), query->show,
                                  secrets, view);
            json_array_append_new(rows, view);
        }
    }
    return status;
}

enum status contents_describe(const struct side *side, const struct contents_query *query,
                              json_t **reply, struct error *err)
{
    json_auto_t *view = json_pack("{s[] s[] sn}", "resources", "outputs", "next");
    json_t *resources = json_object_get(view, "resources");
    SCOPED(secrets) secrets = {0};
    enum status status = inventory_add_secrets(&side->inventory, &secrets, err);

    if (status == ST_OK) {
        status = secrets_add_variables_within_budget(&secrets, query->variables, err);
    }
    for (size_t i = (size_t)query->after; status == ST_OK && i < side->inventory.count; i++) {
        const struct item *item = &side->inventory.items[i];

        if (item->kind == ITEM_OUTPUT || !matches(item, query, &secrets)) {
            continue;
        }
        if (json_array_size(resources) == (size_t)query->limit) {
            SCOPED_FREE char *next = mem_printf("%zu", i);

            doc_set_text(view, "next", next);
            break;
        }
        json_array_append_new(resources, describe_resource(item, &secrets));
        status = budget_reserve(0, err);
    }
    if (status == ST_OK && query->after == 0) {
        status = add_outputs(side, query, &secrets, json_object_get(view, "outputs"), err);
    }
    if (status == ST_OK) {
        *reply = json_incref(view);
    }
    return status;
}
