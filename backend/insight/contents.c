#include "backend/insight/contents.h"

#include <string.h>

#include "backend/tfstate/excerpts.h"

static bool matches(const struct item *item, const struct contents_query *query)
{
    return query->filter == NULL || strcasestr(item->address, query->filter) != NULL;
}

static json_t *describe_resource(const struct item *item)
{
    json_t *view = json_object();

    doc_set_text(view, "address", item->address);
    doc_set_text(view, "type", item->resource->type);
    doc_set_text(view, "module", item->resource->module);
    doc_set_text(view, "provider", item->resource->provider);
    doc_set_text(view, "mode", item->kind == ITEM_DATA ? "data" : "managed");
    return view;
}

static void add_outputs(const struct side *side, const struct contents_query *query, json_t *rows)
{
    const struct inventory *inventory = &side->inventory;
    SCOPED_FREE size_t *places = mem_alloc((inventory->count + 1) * sizeof(*places));
    SCOPED(excerpts) excerpts = {0};
    SCOPED(tree) tree = {0};

    for (size_t i = 0; i < inventory->count; i++) {
        if (inventory->items[i].kind == ITEM_OUTPUT) {
            places[i] = excerpts_ask(&excerpts, inventory->items[i].at);
        }
    }
    excerpts_fetch(&excerpts, side->body);
    for (size_t i = 0; i < inventory->count; i++) {
        const struct item *item = &inventory->items[i];

        if (item->kind == ITEM_OUTPUT && matches(item, query)) {
            struct span json =
                span_slice(buf_span(&excerpts.bytes), places[i], (size_t)item->at.len);
            json_t *view = json_object();

            doc_set_text(view, "name", item->resource->name);
            paths_describe_output(tree_parse(&tree, json), query->show, view);
            json_array_append_new(rows, view);
        }
    }
}

json_t *contents_describe(const struct side *side, const struct contents_query *query)
{
    json_t *view = json_pack("{s[] s[] sn}", "resources", "outputs", "next");
    json_t *resources = json_object_get(view, "resources");

    for (size_t i = (size_t)query->after; i < side->inventory.count; i++) {
        const struct item *item = &side->inventory.items[i];

        if (item->kind == ITEM_OUTPUT || !matches(item, query)) {
            continue;
        }
        if (json_array_size(resources) == (size_t)query->limit) {
            SCOPED_FREE char *next = mem_printf("%zu", i);

            doc_set_text(view, "next", next);
            break;
        }
        json_array_append_new(resources, describe_resource(item));
    }
    if (query->after == 0) {
        add_outputs(side, query, json_object_get(view, "outputs"));
    }
    return view;
}
