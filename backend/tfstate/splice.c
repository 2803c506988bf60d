#include "backend/tfstate/splice.h"

#include <string.h>

#include "backend/tfstate/address.h"
#include "backend/tfstate/edits.h"
#include "backend/tfstate/identity.h"
#include "base/budget.h"
#include "base/text.h"

enum {
    /* An item takes up to three edits, each with an excerpt, in arrays that double. */
    EDITS_BYTES = 3 * 3 * sizeof(struct edit)
};

/* Some items of one state. */
struct group {
    const struct item **items;
    size_t count;
};

struct edit_plan {
    const struct splice *splice;
    struct secrets *secrets;
    struct group present; /* The target's instances, by their resource's address. */
    struct group coming;  /* Those taken from the source, in the same order. */
    bool *is_placed;      /* For the first of each resource in `coming`. */
    struct edits edits;
};

/* An array or object of the target. Its elements are visited in order, and then more are added. */
struct list_edit {
    struct edit_plan *plan;
    int64_t end;       /* Of the last element visited; 0 before the first. */
    int64_t cut_start; /* Of the elements at the front that are dropped; 0 if there is none. */
    bool has_element;
};

static void group_release(struct group *group)
{
    free(group->items);
}

static void edit_plan_release(struct edit_plan *plan)
{
    group_release(&plan->present);
    group_release(&plan->coming);
    free(plan->is_placed);
    edits_release(&plan->edits);
}

static int64_t end_of(struct tfstate_extent at)
{
    return at.offset + at.len;
}

static struct tfstate_extent between(int64_t start, int64_t end)
{
    return (struct tfstate_extent){start, end - start};
}

static bool is_dropped(const struct edit_plan *plan, const struct item *item)
{
    return plan->splice->drops[item - plan->splice->target.inventory->items];
}

static void add_text(struct edit_plan *plan, struct tfstate_extent old, const char *text)
{
    edits_add(&plan->edits, old, text, (struct tfstate_extent){0});
}

static void list_cut_front(struct list_edit *list, int64_t end)
{
    if (list->cut_start != 0) {
        add_text(list->plan, between(list->cut_start, end), "");
        list->cut_start = 0;
    }
}

/* For an element that stays, or is replaced where it is. */
static void list_keep(struct list_edit *list, struct tfstate_extent at)
{
    list_cut_front(list, at.offset);
    list->has_element = true;
    list->end = end_of(at);
}

/* An element takes the comma before it along, or at the front the one after it. */
static void list_drop(struct list_edit *list, struct tfstate_extent at)
{
    if (list->has_element) {
        add_text(list->plan, between(list->end, end_of(at)), "");
    } else if (list->cut_start == 0) {
        list->cut_start = at.offset;
    }
    list->end = end_of(at);
}

/* Ends the visit, and gives the place for new elements. A list without elements, which may also be
 * null or missing, is written anew at `whole`. `opening` is a missing one's key, and its bracket.
 */
static struct tfstate_extent list_open_end(struct list_edit *list, struct tfstate_extent whole,
                                           const char *opening)
{
    int64_t after_serial = end_of(list->plan->splice->target.inventory->serial_at);
    struct tfstate_extent place = whole.len > 0 ? whole : between(after_serial, after_serial);

    if (list->end > 0) {
        return between(list->end, list->end);
    }
    add_text(list->plan, place, whole.len > 0 ? strchr(opening, ':') + 1 : opening);
    return place;
}

/* What goes before a new element. */
static const char *list_joint(struct list_edit *list)
{
    bool follows = list->has_element;

    list->has_element = true;
    return follows ? "," : "";
}

static int by_resource(const void *left, const void *right)
{
    const struct item *a = *(const struct item *const *)left;
    const struct item *b = *(const struct item *const *)right;
    int order = address_order(a->resource->address, b->resource->address);

    return order != 0 ? order : (a > b) - (a < b);
}

static int by_offset(const void *left, const void *right)
{
    int64_t a = (*(const struct item *const *)left)->at.offset;
    int64_t b = (*(const struct item *const *)right)->at.offset;

    return (a > b) - (a < b);
}

/* The outputs, or the instances. A NULL `chosen` selects all of them. */
static struct group select_items(const struct inventory *inventory, const bool *chosen,
                                 bool outputs)
{
    struct group group = {mem_resize(NULL, inventory->count + 1, sizeof(struct item *)), 0};

    for (size_t i = 0; i < inventory->count; i++) {
        if ((inventory->items[i].kind == ITEM_OUTPUT) == outputs && (chosen == NULL || chosen[i])) {
            group.items[group.count++] = &inventory->items[i];
        }
    }
    qsort(group.items, group.count, sizeof(struct item *), by_resource);
    return group;
}

/* The part of `all` that belongs to the resource. */
static struct group instances_of(struct group all, const char *address)
{
    size_t low = 0;
    size_t count = 0;

    for (size_t high = all.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (address_order(all.items[middle]->resource->address, address) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    while (low + count < all.count &&
           text_equals(all.items[low + count]->resource->address, address)) {
        count++;
    }
    return (struct group){all.items + low, count};
}

static int compare_address_to_member(const void *address, const void *item)
{
    return address_order(address, (*(const struct item *const *)item)->address);
}

static const struct item *group_find(struct group group, const char *address)
{
    const struct item **found = group.count == 0
                                    ? NULL
                                    : bsearch(address, group.items, group.count,
                                              sizeof(struct item *), compare_address_to_member);

    return found == NULL ? NULL : *found;
}

/* An output's extent is that of its value, and its resource's has the key too. */
static struct tfstate_extent element_at(const struct item *item)
{
    return item->kind == ITEM_OUTPUT ? item->resource->at : item->at;
}

/* Drops and replaces the items of one list. */
static void edit_elements(struct list_edit *list, struct group present, struct group coming)
{
    SCOPED(group) in_order = {mem_resize(NULL, present.count + 1, sizeof(struct item *)),
                              present.count};

    memcpy(in_order.items, present.items, present.count * sizeof(struct item *));
    qsort(in_order.items, in_order.count, sizeof(struct item *), by_offset);
    for (size_t i = 0; i < in_order.count; i++) {
        const struct item *item = in_order.items[i];
        const struct item *successor = group_find(coming, item->address);

        if (successor == NULL && is_dropped(list->plan, item)) {
            list_drop(list, element_at(item));
            continue;
        }
        list_keep(list, element_at(item));
        if (successor != NULL) {
            edits_add(&list->plan->edits, item->at, "", successor->at);
        }
    }
    list_cut_front(list, list->end);
}

static void append_elements(struct list_edit *list, struct tfstate_extent place,
                            struct group present, struct group coming)
{
    for (size_t i = 0; i < coming.count; i++) {
        if (group_find(present, coming.items[i]->address) == NULL) {
            edits_add(&list->plan->edits, place, list_joint(list), element_at(coming.items[i]));
        }
    }
}

/* The source's resource, with only these of its instances. */
static void copy_resource(struct edit_plan *plan, struct tfstate_extent old, const char *joint,
                          struct group coming)
{
    const struct resource *resource = coming.items[0]->resource;

    edits_add(&plan->edits, old, joint,
              between(resource->at.offset, resource->instances_at.offset + 1));
    for (size_t i = 0; i < coming.count; i++) {
        edits_add(&plan->edits, old, i == 0 ? "" : ",", coming.items[i]->at);
    }
    edits_add(&plan->edits, old, "",
              between(end_of(resource->instances_at) - 1, end_of(resource->at)));
}

static enum status check_compatible(const struct item *staying, const struct item *coming,
                                    struct secrets *secrets, struct error *err)
{
    static const char *const keyed[] = {"neither count nor for_each", "count", "for_each"};
    bool keys_differ = !staying->deposed && !coming->deposed && staying->key != coming->key;

    if (!keys_differ && text_equals(staying->resource->provider, coming->resource->provider)) {
        return ST_OK;
    }
    SCOPED_FREE char *address = secrets_hide_keys(secrets, coming->resource->address);
    if (keys_differ) {
        return error_refuse(err, CAUSE_NOT_RESTORABLE,
                            "%s had %s then, and has %s now. Take today's instances out with "
                            "`state rm` or `state mv` first, or roll the whole state back",
                            address, keyed[coming->key], keyed[staying->key]);
    }
    return error_refuse(err, CAUSE_NOT_RESTORABLE,
                        "%s had another provider then, and all its instances must share one. "
                        "Take the whole resource from one side, or roll the whole state back",
                        address);
}

/* The next apply destroys a deposed object, so it must not be the one that is in use. The items of
 * `others` that go are passed over. */
static enum status check_deposed(const struct edit_plan *plan, const struct item *item,
                                 struct group others, bool others_are_present, struct error *err)
{
    for (size_t i = 0; item->deposed && identity_id_is_distinct(item->id) && i < others.count;
         i++) {
        const struct item *other = others.items[i];

        if (!other->deposed && text_equals(other->id, item->id) &&
            !(others_are_present && is_dropped(plan, other))) {
            SCOPED_FREE char *first = secrets_hide_keys(plan->secrets, other->address);
            SCOPED_FREE char *second = secrets_hide_keys(plan->secrets, item->address);

            return error_refuse(err, CAUSE_NOT_RESTORABLE,
                                "%s and %s would be the same object, which the next apply would "
                                "destroy as deposed. Roll the whole state back instead",
                                first, second);
        }
    }
    return ST_OK;
}

/* Whether the source has the same instance beside those that come, which shows that they fit. */
static bool is_in_source(const struct edit_plan *plan, const struct item *item)
{
    const struct item *other = inventory_find(plan->splice->source.inventory, item->address);

    return other != NULL && items_are_alike(item, other);
}

static enum status check_mixture(const struct edit_plan *plan, struct group present,
                                 struct group coming, struct error *err)
{
    enum status status = ST_OK;

    for (size_t i = 0; status == ST_OK && coming.count > 0 && i < present.count; i++) {
        const struct item *item = present.items[i];

        if (is_dropped(plan, item)) {
            continue;
        }
        if (!is_in_source(plan, item)) {
            status = check_compatible(item, coming.items[0], plan->secrets, err);
        }
        if (status == ST_OK) {
            status = check_deposed(plan, item, coming, false, err);
        }
    }
    for (size_t i = 0; status == ST_OK && i < coming.count; i++) {
        status = check_deposed(plan, coming.items[i], present, true, err);
    }
    return status;
}

/* A save in the middle of an apply can list a resource without instances. That stays, unless some
 * come. */
static enum status edit_resource(struct list_edit *resources, const struct resource *resource,
                                 struct error *err)
{
    struct edit_plan *plan = resources->plan;
    struct group present = instances_of(plan->present, resource->address);
    struct group coming = instances_of(plan->coming, resource->address);
    size_t dropped = 0;

    for (size_t i = 0; i < present.count; i++) {
        dropped += is_dropped(plan, present.items[i]);
    }
    if (coming.count == 0 && dropped > 0 && dropped == present.count) {
        list_drop(resources, resource->at);
        return ST_OK;
    }
    list_keep(resources, resource->at);
    if (coming.count > 0) {
        plan->is_placed[coming.items - plan->coming.items] = true;
    } else if (dropped == 0) {
        return ST_OK;
    }
    if (dropped == present.count) {
        copy_resource(plan, resource->at, "", coming);
        return ST_OK;
    }
    struct list_edit instances = {.plan = plan};

    edit_elements(&instances, present, coming);
    append_elements(&instances, between(instances.end, instances.end), present, coming);
    return check_mixture(plan, present, coming, err);
}

static enum status edit_resources(struct edit_plan *plan, struct error *err)
{
    const struct inventory *target = plan->splice->target.inventory;
    struct list_edit list = {.plan = plan};

    for (size_t i = 0; i < target->resource_count; i++) {
        if (edit_resource(&list, target->resources[i], err) != ST_OK) {
            return ST_REFUSED;
        }
    }
    list_cut_front(&list, list.end);
    if (plan->coming.count == 0) {
        return ST_OK;
    }
    struct tfstate_extent place = list_open_end(&list, target->resources_at, ",\"resources\":[");
    for (size_t i = 0; i < plan->coming.count;) {
        struct group coming = instances_of(plan->coming, plan->coming.items[i]->resource->address);

        if (!plan->is_placed[i]) {
            copy_resource(plan, place, list_joint(&list), coming);
        }
        i += coming.count;
    }
    add_text(plan, place, list.end > 0 ? "" : "]");
    return ST_OK;
}

static void edit_outputs(struct edit_plan *plan, struct group present, struct group coming)
{
    struct list_edit list = {.plan = plan};

    edit_elements(&list, present, coming);
    if (coming.count > 0) {
        struct tfstate_extent place =
            list_open_end(&list, plan->splice->target.inventory->outputs_at, ",\"outputs\":{");

        append_elements(&list, place, present, coming);
        add_text(plan, place, list.end > 0 ? "" : "}");
    }
}

/* No client writes a state that lists something twice, and its parts could overlap. */
static bool is_regular(struct group group)
{
    for (size_t i = 0; i < group.count; i++) {
        const struct item *item = group.items[i];
        const struct item *earlier = i == 0 ? NULL : group.items[i - 1];

        if (item->at.offset < item->resource->instances_at.offset ||
            (earlier != NULL &&
             (text_equals(item->address, earlier->address) ||
              (item->resource != earlier->resource &&
               text_equals(item->resource->address, earlier->resource->address))))) {
            return false;
        }
    }
    return true;
}

static bool lists_each_resource_once(const struct inventory *inventory)
{
    json_auto_t *seen = json_object();

    for (size_t i = 0; i < inventory->resource_count; i++) {
        json_object_set(seen, inventory->resources[i]->address, json_true());
    }
    return json_object_size(seen) == inventory->resource_count;
}

/* Counts the items of `from` whose flag is `wanted`. False if the result lacks one of them. */
static bool holds_all(const struct inventory *result, const struct inventory *from,
                      const bool *flags, bool wanted, size_t *count)
{
    for (size_t i = 0; i < from->count; i++) {
        if (flags[i] == wanted) {
            const struct item *found = inventory_find(result, from->items[i].address);

            if (found == NULL || !items_are_alike(found, &from->items[i])) {
                return false;
            }
            ++*count;
        }
    }
    return true;
}

static bool is_as_asked(const struct splice *splice, const struct inventory *result)
{
    size_t count = 0;

    return holds_all(result, splice->target.inventory, splice->drops, false, &count) &&
           holds_all(result, splice->source.inventory, splice->takes, true, &count) &&
           count == result->count;
}

static enum status refuse_irregular(struct error *err)
{
    return error_refuse(
        err, CAUSE_NOT_RESTORABLE,
        "one of the two states lists a resource twice, or in a shape that no client "
        "writes. Edit it by hand with `state pull` and `state push`");
}

static bool names_provider_by_source(struct group group)
{
    return strstr(group.items[0]->resource->provider, "provider[") != NULL;
}

static enum status plan_edits(struct edit_plan *plan, struct error *err)
{
    const struct splice *splice = plan->splice;
    SCOPED(group) outputs = select_items(splice->target.inventory, NULL, true);
    SCOPED(group) new_outputs = select_items(splice->source.inventory, splice->takes, true);

    plan->present = select_items(splice->target.inventory, NULL, false);
    plan->coming = select_items(splice->source.inventory, splice->takes, false);
    plan->is_placed = mem_alloc(plan->coming.count + 1);
    if (!is_regular(plan->present) || !is_regular(plan->coming) || !is_regular(outputs) ||
        !is_regular(new_outputs) || !lists_each_resource_once(splice->target.inventory)) {
        return refuse_irregular(err);
    }
    if (plan->present.count > 0 && plan->coming.count > 0 &&
        names_provider_by_source(plan->present) && !names_provider_by_source(plan->coming)) {
        return error_refuse(err, CAUSE_NOT_RESTORABLE,
                            "that was written by Terraform 0.12, whose names for providers today's "
                            "client cannot use. Choose a later version, or use `import`");
    }
    edit_outputs(plan, outputs, new_outputs);
    return edit_resources(plan, err);
}

static size_t plan_memory_bytes(const struct splice *splice)
{
    const struct inventory *target = splice->target.inventory;
    const struct inventory *source = splice->source.inventory;
    size_t edited = 0;

    for (size_t i = 0; i < target->count; i++) {
        edited += splice->drops[i];
    }
    for (size_t i = 0; i < source->count; i++) {
        edited += splice->takes[i];
    }
    /* The rows stand for the groups, and for the set of the resources' addresses. */
    return edited * EDITS_BYTES + inventory_rows_bytes(target) +
           (target->resource_count + source->count) * sizeof(struct edit);
}

enum status splice_states(const struct splice *splice, struct secrets *secrets,
                          struct body **result, struct inventory *result_inventory,
                          struct error *err)
{
    SCOPED(edit_plan) plan = {.splice = splice, .secrets = secrets};
    struct body *source = splice->source.body;
    enum status status = budget_reserve(plan_memory_bytes(splice), err);

    if (status == ST_OK) {
        status = plan_edits(&plan, err);
    }
    if (status == ST_OK) {
        status = excerpts_fetch(&plan.edits.excerpts, source, err);
    }
    if (status == ST_OK) {
        status = budget_reserve(
            2 * (splice->target.body->packed.len + (source != NULL ? source->packed.len : 0)), err);
    }
    if (status != ST_OK) {
        return status;
    }
    *result = edits_apply(&plan.edits, splice->target.body);
    status = inventory_read(*result, result_inventory, err);
    if (status != ST_OK && (status != ST_REFUSED || err->cause == CAUSE_TOO_LARGE)) {
        return status;
    }
    return status == ST_OK && is_as_asked(splice, result_inventory) ? ST_OK : refuse_irregular(err);
}
