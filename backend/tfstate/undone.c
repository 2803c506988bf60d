#include "backend/tfstate/undone.h"

#include "backend/tfstate/inventory.h"

enum {
    BASE,
    HEAD,
    REFUSED,
    WRITE,
    STATES
};

static bool are_alike(const struct item *a, const struct item *b)
{
    return a == NULL || b == NULL ? a == b : sha256_equals(a->fingerprint, b->fingerprint);
}

static bool is_undone(const struct inventory states[STATES], bool has_refused, const char *address)
{
    const struct item *base = inventory_find(&states[BASE], address);
    const struct item *head = inventory_find(&states[HEAD], address);
    const struct item *write = inventory_find(&states[WRITE], address);

    return !are_alike(head, base) && !are_alike(write, head) &&
           (are_alike(write, base) ||
            (has_refused && are_alike(write, inventory_find(&states[REFUSED], address))));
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
            bool is_counted = side == HEAD && inventory_find(&read[BASE], item->address) != NULL;

            *count += item->kind == ITEM_MANAGED && !is_counted &&
                      is_undone(read, states.refused != NULL, item->address);
        }
    }
    for (size_t i = 0; i < STATES; i++) {
        inventory_release(&read[i]);
    }
    return status;
}
