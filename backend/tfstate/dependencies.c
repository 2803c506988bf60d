#include "backend/tfstate/dependencies.h"

#include "base/budget.h"
#include "base/json/scan.h"

enum {
    DEPENDENCY_DEPTH = 6 /* resources[i].instances[j].dependencies[k] */
};

struct dependency_scan {
    const struct inventory *inventory;
    size_t place;    /* Of the resource that the scanner is in. */
    json_t *inside;  /* The names of the resources that have a covered instance. */
    json_t *outside; /* Of those that have another. */
    json_t *needed;
    json_t *needing;
};

void dependency_name_add(json_t *names, const struct resource *resource)
{
    SCOPED(buf) name = {0};

    address_add_without_keys(&name, resource->address);
    json_object_set(names, buf_text(&name), json_true());
}

static bool has_name(const json_t *names, const struct resource *resource)
{
    SCOPED(buf) name = {0};

    address_add_without_keys(&name, resource->address);
    return json_object_get(names, buf_text(&name)) != NULL;
}

static bool may_hold_dependency(void *self, const struct scan_value *value)
{
    (void)self;
    return value->depth % 2 == 0 ||
           scan_text_names(&value->key, value->depth == 1   ? "resources"
                                        : value->depth == 3 ? "instances"
                                                            : "dependencies");
}

static void note_dependency(void *self, const struct scan_value *value)
{
    struct dependency_scan *scan = self;
    struct resource *const *resources = scan->inventory->resources;

    if (value->depth != DEPENDENCY_DEPTH || value->type != SCAN_STRING ||
        scan->inventory->resource_count == 0) {
        return;
    }
    while (scan->place + 1 < scan->inventory->resource_count &&
           resources[scan->place + 1]->at.offset <= value->start) {
        scan->place++;
    }
    bool is_inside = json_object_get(scan->inside, value->text.data) != NULL;
    bool is_outside = json_object_get(scan->outside, value->text.data) != NULL;

    if (is_outside && !is_inside && has_name(scan->inside, resources[scan->place])) {
        json_object_set(scan->needed, value->text.data, json_true());
    } else if (is_inside && !is_outside && has_name(scan->outside, resources[scan->place])) {
        dependency_name_add(scan->needing, resources[scan->place]);
    }
}

static void add_to_scanner(void *scanner, struct span bytes)
{
    scanner_add(scanner, bytes);
}

enum status dependencies_across(struct split_state state, const struct address *address,
                                json_t *needed, json_t *needing, struct error *err)
{
    json_auto_t *inside = json_object();
    json_auto_t *outside = json_object();
    struct dependency_scan scan = {state.inventory, 0, inside, outside, needed, needing};
    enum status status = budget_reserve(2 * inventory_rows_bytes(state.inventory), err);

    if (status != ST_OK) {
        return status;
    }
    for (size_t i = 0; i < state.inventory->count; i++) {
        const struct item *item = &state.inventory->items[i];

        dependency_name_add(address_covers(address, item->address) ? inside : outside,
                            item->resource);
    }
    struct scanner *scanner = scanner_new(
        (struct scan_visitor){may_hold_dependency, note_dependency, &scan, DEPENDENCY_DEPTH},
        SCAN_DEPTH_MAX, SCAN_VECTOR);

    body_visit(state.body, add_to_scanner, scanner);
    status = scanner_finish(scanner, err);
    scanner_free(scanner);
    return status;
}
