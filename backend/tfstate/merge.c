#include "backend/tfstate/merge.h"

#include <assert.h>
#include <string.h>

#include "backend/tfstate/identity.h"
#include "backend/tfstate/splice.h"
#include "base/budget.h"
#include "base/doc.h"
#include "base/text.h"

enum version_role {
    BASE,
    OURS,
    THEIRS,
    ROLES
};

/* An item of one of the three states. */
struct member {
    const struct item *item;
    size_t unit_len; /* Of its unit's address, with which its own starts. */
    enum version_role role;
};

/* A unit in which ours and theirs differ. Units that must take the same side form a set. */
struct unit {
    const struct member *members[ROLES];
    size_t counts[ROLES];
    const struct member *first;
    bool in_scope;
    enum merge_side side; /* MERGE_UNDECIDED while it is a conflict. */
    struct unit *parent;  /* Leads to the unit that stands for its set; NULL in that one. */
    unsigned set_sides;   /* In that one: a bit for each side that the set's units take. */
    unsigned set_choices; /* In that one: a bit for each side that was chosen for one of them. */
    const struct unit *same_object; /* A unit that has one of its objects on the other side. */
    /* An item of the base at another address. Theirs moved its object here, and ours removed it. */
    const struct item *removed_origin;
};

/* A real object that only one side has in a unit. */
struct sighting {
    struct sha256_hex identity;
    struct unit *unit;
    enum version_role role;
};

struct merging {
    const struct merge_request *request;
    const struct inventory *inventories[ROLES];
    struct member *members;
    size_t member_count;
    struct unit *units;
    size_t count;
    /* By object: the place in `members` of each item of the base whose address both sides left. */
    json_t *vacated;
    bool *drops;
    bool *takes;
    struct body *new_body; /* This and the next stand in for ours, if that is no state. */
    struct inventory new_inventory;
    struct inventory nothing;
};

static void merging_release(struct merging *merging)
{
    free(merging->members);
    free(merging->units);
    json_decref(merging->vacated);
    free(merging->drops);
    free(merging->takes);
    body_free(merging->new_body);
    inventory_release(&merging->new_inventory);
}

void merge_conflicts_release(struct merge_conflicts *conflicts)
{
    for (size_t i = 0; i < conflicts->count; i++) {
        free(conflicts->items[i].address);
        free(conflicts->items[i].other_address);
    }
    free(conflicts->items);
    *conflicts = (struct merge_conflicts){0};
}

char *merge_conflict_explain(const struct merge_conflict *conflict)
{
    switch (conflict->cause) {
    case CONFLICT_SAME_OBJECT:
        return mem_printf("the other side has the same object at %s", conflict->other_address);
    case CONFLICT_RESOURCE_SHAPE:
        return mem_strdup("the sides give its resource different providers or kinds of key");
    case CONFLICT_NO_BASE:
        return mem_strdup("the sides differ, and nothing shows which of them changed it");
    default:
        return mem_strdup(conflict->base == NULL     ? "both sides added it"
                          : conflict->ours == NULL   ? "ours removed it, and theirs changed it"
                          : conflict->theirs == NULL ? "ours changed it, and theirs removed it"
                                                     : "both sides changed it");
    }
}

static bool is_in_scope(const struct merge_request *request, const struct item *item)
{
    return request->scope != NULL ? address_covers(request->scope, item->address)
                                  : item->kind != ITEM_DATA;
}

static int resource_order(const struct member *a, const struct member *b)
{
    int order = (a->item->kind == ITEM_OUTPUT) - (b->item->kind == ITEM_OUTPUT);

    return order != 0 ? order
                      : address_order(a->item->resource->address, b->item->resource->address);
}

/* Shorter keys come first, so that [2] is before [10]. */
static int unit_order(const struct member *a, const struct member *b)
{
    int order = resource_order(a, b);

    order = order != 0 ? order : (a->unit_len > b->unit_len) - (a->unit_len < b->unit_len);
    return order != 0 ? order : memcmp(a->item->address, b->item->address, a->unit_len);
}

static int by_unit_then_role(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    int order = unit_order(a, b);

    order = order != 0 ? order : (int)a->role - (int)b->role;
    return order != 0 ? order : (a->item > b->item) - (a->item < b->item);
}

/* Ours is listed whole, since what comes may clash with a part of it that is out of scope. */
static void list_members(struct merging *merging, size_t total)
{
    merging->members = mem_resize(NULL, total + 1, sizeof(struct member));
    for (enum version_role role = BASE; role < ROLES; role++) {
        for (size_t i = 0; i < merging->inventories[role]->count; i++) {
            const struct item *item = &merging->inventories[role]->items[i];

            if (role == OURS || is_in_scope(merging->request, item)) {
                merging->members[merging->member_count++] = (struct member){
                    item,
                    item->deposed ? address_instance_len(item->address) : strlen(item->address),
                    role};
            }
        }
    }
    qsort(merging->members, merging->member_count, sizeof(struct member), by_unit_then_role);
}

static const struct item *first_item(const struct unit *unit, enum version_role role)
{
    return unit->counts[role] > 0 ? unit->members[role]->item : NULL;
}

static bool unit_is_alike_in(const struct unit *unit, enum version_role a, enum version_role b)
{
    bool alike = unit->counts[a] == unit->counts[b];

    for (size_t i = 0; alike && i < unit->counts[a]; i++) {
        const struct item *first = unit->members[a][i].item;
        const struct item *second = unit->members[b][i].item;

        alike = text_equals(first->address, second->address) && items_are_alike(first, second);
    }
    return alike;
}

static bool theirs_lacks_object(const struct unit *unit)
{
    const struct item *ours = first_item(unit, OURS);
    const struct item *theirs = first_item(unit, THEIRS);

    return ours != NULL && ours->kind == ITEM_MANAGED &&
           (theirs == NULL || !text_equals(ours->id, theirs->id));
}

static enum merge_side side_of_unit(const struct unit *unit, enum merge_mode mode)
{
    if (!unit->in_scope) {
        return MERGE_OURS;
    }
    if (mode == MERGE_WITHOUT_BASE) {
        return MERGE_UNDECIDED;
    }
    if (unit_is_alike_in(unit, BASE, THEIRS)) {
        return MERGE_OURS;
    }
    return unit_is_alike_in(unit, BASE, OURS) &&
                   !(mode == MERGE_UNSURE_BASE && theirs_lacks_object(unit))
               ? MERGE_THEIRS
               : MERGE_UNDECIDED;
}

/* Takes a unit in which ours and theirs are alike. */
static void note_if_vacated(struct merging *merging, const struct unit *unit)
{
    const struct item *base = first_item(unit, BASE);
    const struct item *ours = first_item(unit, OURS);
    struct sha256_hex object;

    if (base != NULL && (ours == NULL || !text_equals(base->id, ours->id)) &&
        identity_of(base, false, &object)) {
        doc_set_number(merging->vacated, object.text, unit->members[BASE] - merging->members);
    }
}

/* By address alone, theirs has added such an object, and it would come back unasked. */
static void find_moves_of_removed_objects(struct merging *merging)
{
    for (size_t i = 0; i < merging->count && json_object_size(merging->vacated) > 0; i++) {
        struct unit *unit = &merging->units[i];
        const struct item *theirs = first_item(unit, THEIRS);
        struct sha256_hex object;
        const json_t *place =
            unit->side == MERGE_THEIRS && theirs != NULL && identity_of(theirs, false, &object)
                ? json_object_get(merging->vacated, object.text)
                : NULL;

        if (place != NULL) {
            unit->removed_origin = merging->members[json_integer_value(place)].item;
            unit->side = MERGE_UNDECIDED;
        }
    }
}

static void list_units(struct merging *merging)
{
    const struct member *end = merging->members + merging->member_count;

    merging->vacated = json_object();
    for (const struct member *member = merging->members; member < end;) {
        struct unit unit = {.members = {member, member, member},
                            .first = member,
                            .in_scope = is_in_scope(merging->request, member->item)};

        for (; member < end && unit_order(unit.first, member) == 0; member++) {
            if (unit.counts[member->role]++ == 0) {
                unit.members[member->role] = member;
            }
        }
        if (!unit_is_alike_in(&unit, OURS, THEIRS)) {
            unit.side = side_of_unit(&unit, merging->request->mode);
            merging->units = mem_grow(merging->units, merging->count, sizeof(unit));
            merging->units[merging->count++] = unit;
        } else {
            note_if_vacated(merging, &unit);
        }
    }
}

static struct unit *set_of(struct unit *unit)
{
    for (; unit->parent != NULL; unit = unit->parent) {
        if (unit->parent->parent != NULL) {
            unit->parent = unit->parent->parent;
        }
    }
    return unit;
}

static void join_sets(struct unit *a, struct unit *b)
{
    if (set_of(a) != set_of(b)) {
        set_of(b)->parent = set_of(a);
    }
}

static int by_identity_then_unit(const void *left, const void *right)
{
    const struct sighting *a = left;
    const struct sighting *b = right;
    int order = strcmp(a->identity.text, b->identity.text);

    return order != 0 ? order : (a->unit > b->unit) - (a->unit < b->unit);
}

/* Takes the sightings of one object. A unit that has it on both sides keeps it either way. */
static void join_sightings(const struct sighting *sightings, size_t count)
{
    struct unit *first[ROLES] = {0};

    for (int pass = 0; pass < 2; pass++) {
        for (size_t start = 0, end = 0; start < count; start = end) {
            struct unit *unit = sightings[start].unit;
            enum version_role role = sightings[start].role;
            struct unit *other = first[role == OURS ? THEIRS : OURS];
            bool on_both = false;

            assert(unit != NULL);
            for (; end < count && sightings[end].unit == unit; end++) {
                on_both |= sightings[end].role != role;
            }
            if (!on_both && first[role] == NULL) {
                first[role] = unit;
            }
            if (!on_both && other != NULL) {
                unit->same_object = other;
                join_sets(unit, other);
            }
        }
    }
}

/* If ours has an object at one address and theirs at another, taking one side for each would track
 * it twice or not at all. */
static void join_by_object(struct merging *merging)
{
    SCOPED_FREE struct sighting *all = mem_resize(NULL, merging->member_count + 1, sizeof(*all));
    size_t count = 0;

    for (size_t i = 0; i < merging->count; i++) {
        struct unit *unit = &merging->units[i];

        for (enum version_role role = OURS; role < ROLES; role++) {
            for (size_t j = 0; j < unit->counts[role]; j++) {
                all[count] = (struct sighting){.unit = unit, .role = role};
                count += identity_of(unit->members[role][j].item, false, &all[count].identity);
            }
        }
    }
    qsort(all, count, sizeof(*all), by_identity_then_unit);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && text_equals(all[start].identity.text, all[end].identity.text)) {
            end++;
        }
        join_sightings(all + start, end - start);
    }
}

/* Whether these units, all of one resource, have more than one provider or kind of key. */
static bool shapes_differ(const struct unit *units, size_t count)
{
    const struct item *model = NULL;

    for (const struct unit *unit = units; unit < units + count; unit++) {
        for (enum version_role role = OURS; role < ROLES; role++) {
            if (unit->counts[role] == 0) {
                continue;
            }
            const struct item *item = unit->members[role]->item;

            model = model != NULL ? model : item;
            if (item->key != model->key ||
                !text_equals(item->resource->provider, model->resource->provider)) {
                return true;
            }
        }
    }
    return false;
}

static void join_by_shape(struct merging *merging)
{
    struct unit *units = merging->units;

    for (size_t start = 0, end = 0; start < merging->count; start = end) {
        while (end < merging->count && resource_order(units[start].first, units[end].first) == 0) {
            end++;
        }
        if (shapes_differ(units + start, end - start)) {
            for (size_t i = start + 1; i < end; i++) {
                join_sets(&units[start], &units[i]);
            }
        }
    }
}

static char *unit_address(const struct unit *unit)
{
    return span_dup((struct span){unit->first->item->address, unit->first->unit_len});
}

static char *unit_shown_address(const struct unit *unit, struct secrets *secrets)
{
    SCOPED_FREE char *address = unit_address(unit);

    return secrets_hide_keys(secrets, address);
}

static struct merge_conflict describe_conflict(const struct unit *unit,
                                               const struct merge_request *request)
{
    struct merge_conflict conflict = {
        .address = unit_shown_address(unit, request->secrets),
        .cause = CONFLICT_RESOURCE_SHAPE,
        .base = first_item(unit, BASE),
        .ours = first_item(unit, OURS),
        .theirs = first_item(unit, THEIRS),
        .ours_count = unit->counts[OURS],
        .theirs_count = unit->counts[THEIRS],
    };

    if (unit->same_object != NULL) {
        conflict.cause = CONFLICT_SAME_OBJECT;
        conflict.other_address = unit_shown_address(unit->same_object, request->secrets);
    } else if (unit->removed_origin != NULL) {
        conflict.cause = CONFLICT_BOTH_CHANGED;
        conflict.base = unit->removed_origin;
    } else if (unit->side == MERGE_UNDECIDED) {
        conflict.cause = request->mode == MERGE_WITHOUT_BASE || unit_is_alike_in(unit, BASE, OURS)
                             ? CONFLICT_NO_BASE
                             : CONFLICT_BOTH_CHANGED;
    }
    return conflict;
}

/* Marks each choice that covers the unit in `is_used`. */
static enum merge_side chosen_side(const struct merge_request *request, const struct unit *unit,
                                   const char *shown, bool *is_used)
{
    SCOPED_FREE char *address = unit_address(unit);
    const struct merge_choice *best = NULL;

    for (size_t i = 0; i < request->choice_count; i++) {
        const struct merge_choice *choice = &request->choices[i];

        if (address_covers(&choice->address, address) || address_covers(&choice->address, shown)) {
            is_used[i] = true;
            best =
                best == NULL || choice->address.text.len > best->address.text.len ? choice : best;
        }
    }
    return best != NULL ? best->side : MERGE_UNDECIDED;
}

static enum status check_choices(const struct merge_request *request, const bool *is_used,
                                 const struct merge_conflicts *conflicts, struct error *err)
{
    for (size_t i = 0; i < request->choice_count; i++) {
        struct suggestion nearest = {.typed = buf_text(&request->choices[i].address.text)};

        for (size_t j = 0; j < i; j++) {
            if (request->choices[j].side != request->choices[i].side &&
                text_equals(buf_text(&request->choices[j].address.text), nearest.typed)) {
                return error_refuse(err, CAUSE_BAD_REQUEST,
                                    "%s is given as both ours and theirs. Choose one",
                                    nearest.typed);
            }
        }
        if (!is_used[i]) {
            for (size_t j = 0; j < conflicts->count; j++) {
                address_offer(&nearest, conflicts->items[j].address);
            }
            error_format(err, CAUSE_BAD_REQUEST, "there is no conflict at %s", nearest.typed);
            suggestion_append(&nearest, "A dry run without that choice lists the conflicts", err);
            return ST_REFUSED;
        }
    }
    return ST_OK;
}

/* The side of a set of bits that has just one. */
static enum merge_side only_side(unsigned sides)
{
    return sides == 1U << MERGE_OURS     ? MERGE_OURS
           : sides == 1U << MERGE_THEIRS ? MERGE_THEIRS
                                         : MERGE_UNDECIDED;
}

static bool is_conflict(struct unit *unit)
{
    return unit->in_scope && only_side(set_of(unit)->set_sides) == MERGE_UNDECIDED;
}

/* A choice for one unit also decides the others of its set, unless they have their own. */
static enum status decide_units(struct merging *merging, struct merge_conflicts *conflicts,
                                struct error *err)
{
    const struct merge_request *request = merging->request;
    SCOPED_FREE bool *is_used = mem_alloc(request->choice_count + 1);
    struct unit *units = merging->units;
    enum status status = ST_OK;

    for (size_t i = 0; i < merging->count; i++) {
        set_of(&units[i])->set_sides |= 1U << units[i].side;
    }
    for (size_t i = 0; status == ST_OK && i < merging->count; i++) {
        if (is_conflict(&units[i])) {
            struct merge_conflict conflict = describe_conflict(&units[i], request);

            conflict.decision = chosen_side(request, &units[i], conflict.address, is_used);
            if (conflict.decision != MERGE_UNDECIDED) {
                set_of(&units[i])->set_choices |= 1U << conflict.decision;
            }
            conflicts->items = mem_grow(conflicts->items, conflicts->count, sizeof(conflict));
            conflicts->items[conflicts->count++] = conflict;
            status = budget_reserve(0, err);
        }
    }
    for (size_t i = 0, next = 0; next < conflicts->count; i++) {
        if (is_conflict(&units[i])) {
            struct merge_conflict *conflict = &conflicts->items[next++];

            if (conflict->decision == MERGE_UNDECIDED) {
                conflict->decision = only_side(set_of(&units[i])->set_choices);
            }
            conflicts->undecided += conflict->decision == MERGE_UNDECIDED;
            units[i].side = conflict->decision;
        }
    }
    return status == ST_OK ? check_choices(request, is_used, conflicts, err) : status;
}

static void mark_taken_units(struct merging *merging)
{
    for (size_t i = 0; i < merging->count; i++) {
        const struct unit *unit = &merging->units[i];

        for (size_t j = 0; unit->side == MERGE_THEIRS && j < unit->counts[OURS]; j++) {
            merging->drops[unit->members[OURS][j].item - merging->inventories[OURS]->items] = true;
        }
        for (size_t j = 0; unit->side == MERGE_THEIRS && j < unit->counts[THEIRS]; j++) {
            merging->takes[unit->members[THEIRS][j].item - merging->inventories[THEIRS]->items] =
                true;
        }
    }
}

static enum status mark_three_way(struct merging *merging, struct merge_conflicts *conflicts,
                                  struct error *err)
{
    size_t total = merging->inventories[BASE]->count + merging->inventories[OURS]->count +
                   merging->inventories[THEIRS]->count;
    enum status status = budget_reserve(
        total * (2 * sizeof(struct member) + 2 * sizeof(struct unit) + 2 * sizeof(struct sighting)),
        err);

    if (status != ST_OK) {
        return status;
    }
    list_members(merging, total);
    list_units(merging);
    find_moves_of_removed_objects(merging);
    join_by_object(merging);
    join_by_shape(merging);
    status = decide_units(merging, conflicts, err);
    mark_taken_units(merging);
    return status;
}

static void mark_overlay(struct merging *merging)
{
    const struct inventory *ours = merging->inventories[OURS];
    const struct inventory *theirs = merging->inventories[THEIRS];

    for (size_t i = 0; i < theirs->count; i++) {
        const struct item *item = &theirs->items[i];
        const struct item *old = inventory_find(ours, item->address);

        merging->takes[i] = item->kind != ITEM_OUTPUT && is_in_scope(merging->request, item) &&
                            (old == NULL || !items_are_alike(old, item));
        if (merging->takes[i] && old != NULL) {
            merging->drops[old - ours->items] = true;
        }
    }
}

static enum status make_empty_state(struct merging *merging, struct error *err)
{
    json_auto_t *state = json_pack("{si}", "version", 4);
    SCOPED(buf) text = {0};

    doc_set_text(state, "terraform_version", merging->request->client_version);
    doc_set_number(state, "serial", 1);
    doc_set_text(state, "lineage", merging->request->lineage);
    json_object_set_new(state, "outputs", json_object());
    json_object_set_new(state, "resources", json_array());
    doc_dump(state, &text);
    merging->new_body = body_of_bytes(buf_span(&text));
    return inventory_read(merging->new_body, &merging->new_inventory, err);
}

enum status merge_states(const struct merge_request *request, struct body **result,
                         struct inventory *result_inventory, struct merge_conflicts *conflicts,
                         struct error *err)
{
    SCOPED(merging) merging = {.request = request};
    struct splice splice = {request->ours, request->theirs, NULL, NULL};
    enum status status = ST_OK;

    if (splice.target.body == NULL) {
        status = make_empty_state(&merging, err);
        splice.target = (struct split_state){merging.new_body, &merging.new_inventory};
    }
    if (splice.source.body == NULL) {
        splice.source.inventory = &merging.nothing;
    }
    if (status != ST_OK) {
        return status;
    }
    if (splice.target.inventory->format != 4 ||
        (splice.source.body != NULL && splice.source.inventory->format != 4)) {
        return error_refuse(err, CAUSE_NOT_RESTORABLE,
                            "both states must be in format 4, that of Terraform 0.12 and later. "
                            "Choose a later version, or take the whole of one with `tfledger "
                            "rollback` or `tfledger adopt`");
    }
    merging.inventories[BASE] =
        request->base.inventory != NULL ? request->base.inventory : &merging.nothing;
    merging.inventories[OURS] = splice.target.inventory;
    merging.inventories[THEIRS] = splice.source.inventory;
    splice.drops = merging.drops = mem_alloc(splice.target.inventory->count + 1);
    splice.takes = merging.takes = mem_alloc(splice.source.inventory->count + 1);
    if (request->mode == MERGE_OVERLAY) {
        mark_overlay(&merging);
    } else {
        status = mark_three_way(&merging, conflicts, err);
    }
    return status == ST_OK ? splice_states(&splice, request->secrets, result, result_inventory, err)
                           : status;
}
