#include "backend/tfstate/undone.h"

#include "backend/tfstate/address.h"
#include "backend/tfstate/inventory.h"

enum {
    BASE,
    HEAD,
    REFUSED,
    WRITE,
    STATES
};

static int compare_address_to_item(const void *address, const void *item)
{
    return address_order(address, ((const struct item *)item)->address);
}

static const struct item *item_at(const struct inventory *inventory, const char *address)
{
    return inventory->count == 0 ? NULL
                                 : bsearch(address, inventory->items, inventory->count,
                                           sizeof(struct item), compare_address_to_item);
}

static bool are_alike(const struct item *a, const struct item *b)
{
    return a == NULL || b == NULL ? a == b : sha256_equals(a->fingerprint, b->fingerprint);
}

static bool is_undone(const struct inventory states[STATES], bool has_refused, const char *address)
{
    const struct item *base = item_at(&states[BASE], address);
    const struct item *head = item_at(&states[HEAD], address);
    const struct item *write = item_at(&states[WRITE], address);

    return !are_alike(head, base) && !are_alike(write, head) &&
           (are_alike(write, base) ||
            (has_refused && are_alike(write, item_at(&states[REFUSED], address))));
}

enum status undone_count(struct undone_states states, size_t *count, struct error *err)
{
    struct body *bodies[STATES] = {states.base, states.head, states.refused, states.write};
    struct inventory read[STATES] = {0};
    enum status status = ST_OK;

    for (size_t i = 0; i < STATES && status == ST_OK; i++) {
        status = bodies[i] == NULL ? ST_OK : inventory_read(bodies[i], &read[i], err);
    }
    *count = 0;
    for (size_t side = BASE; side <= HEAD && status == ST_OK; side++) {
        for (size_t i = 0; i < read[side].count; i++) {
            const struct item *item = &read[side].items[i];
            bool is_counted = side == HEAD && item_at(&read[BASE], item->address) != NULL;

            *count += item->kind == ITEM_MANAGED && !is_counted &&
                      is_undone(read, states.refused != NULL, item->address);
        }
    }
    for (size_t i = 0; i < STATES; i++) {
        inventory_release(&read[i]);
    }
    return status;
}
