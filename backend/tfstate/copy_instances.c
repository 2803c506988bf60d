#include "backend/tfstate/copy_instances.h"

#include <string.h>

#include "backend/tfstate/delta.h"
#include "backend/tfstate/excerpts.h"
#include "backend/tfstate/identity.h"
#include "base/budget.h"
#include "base/text.h"

/* Puts `text`, and then a part of the source, in the place of a part of the head. */
struct edit {
    struct tfstate_extent old;
    const char *text;
    size_t excerpt_at;
    size_t excerpt_len;
    size_t order;
};

enum {
    /* An instance takes up to three edits, each with an excerpt, in arrays that double. */
    EDITS_BYTES = 3 * 3 * sizeof(struct edit)
};

/* The instances of one resource. */
struct group {
    const struct item **items;
    size_t count;
};

struct edit_plan {
    struct split_state head;
    struct secrets *secrets;
    struct group all; /* The head's instances, by their resource's address. */
    struct edit *edits;
    size_t count;
    struct excerpts excerpts;
    struct tfstate_extent list_end; /* Where new resources go. */
    const char *list_joint;         /* What goes before the next of them. */
    const char *list_close;         /* What goes after the last. */
    bool list_grew;
};

static void group_release(struct group *group)
{
    free(group->items);
}

static void edit_plan_release(struct edit_plan *plan)
{
    group_release(&plan->all);
    free(plan->edits);
    excerpts_release(&plan->excerpts);
}

static int64_t end_of(struct tfstate_extent at)
{
    return at.offset + at.len;
}

static struct tfstate_extent between(int64_t start, int64_t end)
{
    return (struct tfstate_extent){start, end - start};
}

static struct tfstate_extent right_after(struct tfstate_extent at)
{
    return (struct tfstate_extent){end_of(at), 0};
}

/* Edits at one place keep their order, and only the first of them replaces anything. */
static void add_edit(struct edit_plan *plan, struct tfstate_extent old, const char *text,
                     struct tfstate_extent copied)
{
    plan->edits = mem_grow(plan->edits, plan->count, sizeof(struct edit));
    plan->edits[plan->count] = (struct edit){old, text, excerpts_ask(&plan->excerpts, copied),
                                             (size_t)copied.len, plan->count};
    plan->count++;
}

static int by_resource(const void *left, const void *right)
{
    const struct item *a = *(const struct item *const *)left;
    const struct item *b = *(const struct item *const *)right;
    int order = address_order(a->resource->address, b->resource->address);

    return order != 0 ? order : (a > b) - (a < b);
}

/* A NULL address selects all. */
static struct group select_instances(const struct inventory *inventory,
                                     const struct address *address)
{
    struct group group = {mem_resize(NULL, inventory->count + 1, sizeof(struct item *)), 0};

    for (const struct item *item = inventory->items;
         item != NULL && item < inventory->items + inventory->count; item++) {
        if (item->kind != ITEM_OUTPUT &&
            (address == NULL || address_covers(address, item->address))) {
            group.items[group.count++] = item;
        }
    }
    qsort(group.items, group.count, sizeof(struct item *), by_resource);
    return group;
}

/* Takes the instances of that resource, and all before them, off the front of `rest`. */
static struct group take_resource(struct group *rest, const char *address)
{
    struct group group = {0};

    for (; rest->count > 0; rest->items++, rest->count--) {
        int order = address_order(rest->items[0]->resource->address, address);

        if (order > 0) {
            break;
        }
        if (order == 0 && group.count++ == 0) {
            group.items = rest->items;
        }
    }
    return group;
}

static int find_address(const void *address, const void *item)
{
    return address_order(address, (*(const struct item *const *)item)->address);
}

static const struct item *find_in(struct group group, const char *address)
{
    const struct item **found = group.count == 0 ? NULL
                                                 : bsearch(address, group.items, group.count,
                                                           sizeof(struct item *), find_address);

    return found == NULL ? NULL : *found;
}

/* The source's resource, with only these of its instances. */
static void copy_resource(struct edit_plan *plan, struct tfstate_extent old, const char *joint,
                          struct group chosen)
{
    const struct resource *resource = chosen.items[0]->resource;

    add_edit(plan, old, joint, between(resource->at.offset, resource->instances_at.offset + 1));
    for (size_t i = 0; i < chosen.count; i++) {
        add_edit(plan, old, i == 0 ? "" : ",", chosen.items[i]->at);
    }
    add_edit(plan, old, "", between(end_of(resource->instances_at) - 1, end_of(resource->at)));
}

static void add_resource(struct edit_plan *plan, struct group chosen)
{
    const struct inventory *head = plan->head.inventory;

    /* Old clients leave a resource behind when its last instance goes. */
    for (size_t i = 0; i < head->resource_count; i++) {
        if (text_equals(head->resources[i]->address, chosen.items[0]->resource->address)) {
            copy_resource(plan, head->resources[i]->at, "", chosen);
            return;
        }
    }
    copy_resource(plan, plan->list_end, plan->list_joint, chosen);
    plan->list_joint = ",";
    plan->list_grew = true;
}

static enum status check_compatible(const struct item *staying, const struct item *coming,
                                    struct secrets *secrets, struct error *err)
{
    static const char *const keyed[] = {"neither count nor for_each", "count", "for_each"};
    SCOPED_FREE char *address = secrets_hide_keys(secrets, coming->resource->address);

    if (!staying->deposed && !coming->deposed && staying->key != coming->key) {
        return error_refuse(err, CAUSE_NOT_RESTORABLE,
                            "%s had %s then, and has %s now. Take today's instances out with "
                            "`state rm` or `state mv` first, or roll the whole state back",
                            address, keyed[coming->key], keyed[staying->key]);
    }
    if (!text_equals(staying->resource->provider, coming->resource->provider)) {
        return error_refuse(err, CAUSE_NOT_RESTORABLE,
                            "%s had another provider then, and all its instances must share one. "
                            "Restore from a later version, or roll the whole state back",
                            address);
    }
    return ST_OK;
}

/* The next apply destroys a deposed object, so it must not be the one that is in use. */
static enum status check_deposed(const struct item *staying, struct group chosen,
                                 struct secrets *secrets, struct error *err)
{
    for (size_t i = 0; i < chosen.count && identity_id_is_distinct(staying->id); i++) {
        const struct item *coming = chosen.items[i];

        if (coming->deposed != staying->deposed && text_equals(coming->id, staying->id)) {
            SCOPED_FREE char *first = secrets_hide_keys(secrets, coming->address);
            SCOPED_FREE char *second = secrets_hide_keys(secrets, staying->address);

            return error_refuse(err, CAUSE_NOT_RESTORABLE,
                                "%s and %s would be the same object, which the next apply would "
                                "destroy as deposed. Roll the whole state back instead",
                                first, second);
        }
    }
    return ST_OK;
}

static enum status merge_resource(struct edit_plan *plan, struct group present, struct group chosen,
                                  struct error *err)
{
    const struct item *last = present.items[0];
    bool any_stays = false;

    for (size_t i = 0; i < present.count; i++) {
        const struct item *item = present.items[i];

        last = item->at.offset > last->at.offset ? item : last;
        if (find_in(chosen, item->address) == NULL) {
            any_stays = true;
            if (check_compatible(item, chosen.items[0], plan->secrets, err) != ST_OK ||
                check_deposed(item, chosen, plan->secrets, err) != ST_OK) {
                return ST_REFUSED;
            }
        }
    }
    if (!any_stays) {
        copy_resource(plan, last->resource->at, "", chosen);
        return ST_OK;
    }
    for (size_t i = 0; i < chosen.count; i++) {
        const struct item *old = find_in(present, chosen.items[i]->address);

        add_edit(plan, old != NULL ? old->at : right_after(last->at), old != NULL ? "" : ",",
                 chosen.items[i]->at);
    }
    return ST_OK;
}

static void find_list_end(struct edit_plan *plan)
{
    const struct inventory *head = plan->head.inventory;

    if (head->resource_count > 0) {
        plan->list_end = right_after(head->resources[head->resource_count - 1]->at);
        plan->list_joint = ",";
    } else if (head->resources_at.len > 0) {
        plan->list_end = head->resources_at;
        plan->list_joint = "[";
    } else {
        plan->list_end = right_after(head->serial_at);
        plan->list_joint = ",\"resources\":[";
    }
    plan->list_close = head->resource_count > 0 ? "" : "]";
}

static bool names_provider_by_source(const struct resource *resource)
{
    return strstr(resource->provider, "provider[") != NULL;
}

static enum status plan_edits(struct edit_plan *plan, struct group chosen, struct error *err)
{
    struct group present = plan->all;
    enum status status = ST_OK;

    find_list_end(plan);
    if (present.count > 0 && names_provider_by_source(present.items[0]->resource) &&
        !names_provider_by_source(chosen.items[0]->resource)) {
        return error_refuse(err, CAUSE_NOT_RESTORABLE,
                            "that was written by Terraform 0.12, whose names for providers today's "
                            "client cannot use. Restore from a later version, or use `import`");
    }
    while (status == ST_OK && chosen.count > 0) {
        const char *address = chosen.items[0]->resource->address;
        struct group coming = take_resource(&chosen, address);
        struct group there = take_resource(&present, address);

        if (there.count > 0) {
            status = merge_resource(plan, there, coming, err);
        } else if (coming.count > 0) {
            add_resource(plan, coming);
        }
    }
    if (plan->list_grew) {
        add_edit(plan, plan->list_end, plan->list_close, (struct tfstate_extent){0});
    }
    return status;
}

static int by_place(const void *left, const void *right)
{
    const struct edit *a = left;
    const struct edit *b = right;

    if (a->old.offset != b->old.offset) {
        return a->old.offset > b->old.offset ? 1 : -1;
    }
    return (a->order > b->order) - (a->order < b->order);
}

/* Moves on to `end`, and passes what lies before it to `writer`, unless that is NULL. */
static void read_up_to(struct body_reader *reader, int64_t *offset, int64_t end,
                       struct body_writer *writer)
{
    char piece[16 * 1024];

    while (*offset < end) {
        size_t left = (size_t)(end - *offset);
        size_t len = body_reader_read(reader, piece, left < sizeof(piece) ? left : sizeof(piece));

        if (writer != NULL) {
            body_writer_add(writer, (struct span){piece, len});
        }
        *offset += (int64_t)len;
    }
}

static struct body *apply_edits(struct edit_plan *plan)
{
    struct body_reader *reader = body_reader_new(plan->head.body);
    struct body_writer *writer = body_writer_new();
    int64_t offset = 0;

    if (plan->count > 0) {
        qsort(plan->edits, plan->count, sizeof(struct edit), by_place);
    }
    for (size_t i = 0; i < plan->count; i++) {
        const struct edit *edit = &plan->edits[i];

        read_up_to(reader, &offset, edit->old.offset, writer);
        body_writer_add(writer, span_of(edit->text));
        body_writer_add(writer, span_slice(buf_span(&plan->excerpts.bytes), edit->excerpt_at,
                                           edit->excerpt_len));
        read_up_to(reader, &offset, end_of(edit->old), NULL);
    }
    read_up_to(reader, &offset, plan->head.body->size, writer);

    struct body *body = body_writer_finish(writer);
    body_writer_free(writer);
    body_reader_free(reader);
    return body;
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

/* Whether only what was chosen differs, and nothing is gone. */
static bool changes_only(const struct inventory *head, const struct inventory *result,
                         const struct address *address)
{
    SCOPED(delta) delta = {0};

    delta_between(head, result, &delta);
    for (size_t i = 0; i < delta.count; i++) {
        const struct delta_row *row = &delta.rows[i];

        if (row->action > DELTA_CHANGED || !address_covers(address, row->after->address)) {
            return false;
        }
    }
    return true;
}

static enum status refuse_irregular(struct error *err)
{
    return error_refuse(
        err, CAUSE_NOT_RESTORABLE,
        "one of the two states lists a resource twice, or in a shape that no client "
        "writes. Edit it by hand with `state pull` and `state push`");
}

enum status copy_instances(struct split_state head, struct split_state source,
                           const char *source_name, const struct address *address,
                           struct secrets *secrets, struct body **result,
                           struct inventory *result_inventory, struct error *err)
{
    SCOPED(edit_plan) plan = {
        .head = head, .secrets = secrets, .all = select_instances(head.inventory, NULL)};
    SCOPED(group) chosen = select_instances(source.inventory, address);

    if (head.inventory->format != 4 || source.inventory->format != 4) {
        return error_refuse(err, CAUSE_NOT_RESTORABLE,
                            "both states must be in format 4, that of Terraform 0.12 and later. "
                            "Restore from a later version, or roll the whole state back");
    }
    if (chosen.count == 0) {
        struct suggestion nearest = {.typed = buf_text(&address->text)};

        for (size_t i = 0; i < source.inventory->count; i++) {
            if (source.inventory->items[i].kind != ITEM_OUTPUT) {
                SCOPED_FREE char *shown =
                    secrets_hide_keys(secrets, source.inventory->items[i].address);

                address_offer(&nearest, shown);
            }
        }
        error_format(err, CAUSE_NO_RESOURCE, "%s has no resource at %s", source_name,
                     nearest.typed);
        suggestion_append(&nearest,
                          "`tfledger blame` shows the versions that had it; an output comes back "
                          "with the next apply",
                          err);
        return ST_REFUSED;
    }
    if (!is_regular(chosen) || !is_regular(plan.all)) {
        return refuse_irregular(err);
    }
    enum status status = budget_reserve(chosen.count * EDITS_BYTES, err);
    if (status == ST_OK) {
        status = plan_edits(&plan, chosen, err);
    }
    if (status == ST_OK) {
        status = excerpts_fetch(&plan.excerpts, source.body, err);
    }
    if (status == ST_OK) {
        status = budget_reserve(2 * (head.body->packed.len + source.body->packed.len), err);
    }
    if (status != ST_OK) {
        return status;
    }
    *result = apply_edits(&plan);
    status = inventory_read(*result, result_inventory, err);
    if (status != ST_OK && (status != ST_REFUSED || err->cause == CAUSE_TOO_LARGE)) {
        return status;
    }
    return status == ST_OK && changes_only(head.inventory, result_inventory, address)
               ? ST_OK
               : refuse_irregular(err);
}
