#include "backend/tfstate/inventory.h"

#include <string.h>

#include "backend/tfstate/address.h"
#include "base/budget.h"

enum {
    /* For a row's own structures, in a list or a database. */
    ROW_BYTES = 64
};

static void free_resources(struct resource **resources, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(resources[i]->address);
        free(resources[i]->module);
        free(resources[i]->type);
        free(resources[i]->name);
        free(resources[i]->provider);
        free(resources[i]);
    }
    free(resources);
}

static void item_release(struct item *item)
{
    free(item->address);
    free(item->id);
    free(item->arn);
    free(item->name);
}

void inventory_release(struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        item_release(&inventory->items[i]);
    }
    free(inventory->items);
    strings_release(&inventory->marked);
    free_resources(inventory->resources, inventory->resource_count);
    free_resources(inventory->outputs, inventory->output_count);
    *inventory = (struct inventory){0};
}

static int compare_address_to_item(const void *address, const void *item)
{
    return address_order(address, ((const struct item *)item)->address);
}

const struct item *inventory_find(const struct inventory *inventory, const char *address)
{
    return inventory->count == 0 ? NULL
                                 : bsearch(address, inventory->items, inventory->count,
                                           sizeof(struct item), compare_address_to_item);
}

bool items_are_alike(const struct item *a, const struct item *b)
{
    return sha256_equals(a->fingerprint, b->fingerprint) &&
           strcmp(a->resource->provider, b->resource->provider) == 0;
}

size_t item_row_bytes(const struct item *item)
{
    const struct resource *resource = item->resource;

    return ROW_BYTES + strlen(item->address) + strlen(item->id) + strlen(item->arn) +
           strlen(item->name) + strlen(resource->type) + strlen(resource->module) +
           strlen(resource->provider);
}

size_t inventory_rows_bytes(const struct inventory *inventory)
{
    size_t bytes = 0;

    for (size_t i = 0; i < inventory->count; i++) {
        bytes += item_row_bytes(&inventory->items[i]);
    }
    return bytes;
}

enum status inventory_add_secrets(const struct inventory *inventory, struct secrets *secrets,
                                  struct error *err)
{
    enum status status = budget_reserve(secrets_memory_bytes(&inventory->marked), err);

    if (status == ST_OK) {
        secrets_add_marked(secrets, &inventory->marked);
    }
    return status;
}

static void put_in_front(char **text, const char *front, const char *joint)
{
    char *whole = mem_printf("%s%s%s", front, joint, *text);

    free(*text);
    *text = whole;
}

static int item_order(const void *left, const void *right)
{
    const struct item *a = left;
    const struct item *b = right;
    int order = address_order(a->address, b->address);

    return order != 0 ? order : (a->at.offset > b->at.offset) - (a->at.offset < b->at.offset);
}

/* Drops the outputs of modules, which only old formats list. */
static void keep_root_outputs(struct inventory *inventory)
{
    size_t kept = 0;

    for (size_t i = 0; i < inventory->count; i++) {
        struct item *item = &inventory->items[i];

        if (item->kind == ITEM_OUTPUT && item->resource->module[0] != '\0') {
            item_release(item);
        } else {
            inventory->items[kept++] = *item;
        }
    }
    inventory->count = kept;
}

enum status inventory_complete(struct inventory *inventory, struct error *err)
{
    enum status status = ST_OK;

    for (size_t i = 0; i < inventory->resource_count && status == ST_OK; i++) {
        struct resource *resource = inventory->resources[i];

        if (resource->module[0] != '\0') {
            put_in_front(&resource->address, resource->module, ".");
        }
        status = budget_reserve(0, err);
    }
    for (size_t i = 0; i < inventory->count && status == ST_OK; i++) {
        put_in_front(&inventory->items[i].address, inventory->items[i].resource->address, "");
        status = budget_reserve(0, err);
    }
    keep_root_outputs(inventory);
    if (status == ST_OK && inventory->count > 0) {
        qsort(inventory->items, inventory->count, sizeof(struct item), item_order);
    }
    return status;
}
