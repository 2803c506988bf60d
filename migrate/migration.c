#include "migrate/migration.h"

#include <string.h>

#include "base/suggest.h"
#include "base/text.h"

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = {
        [OUTCOME_PLANNED] = "planned",     [OUTCOME_IMPORTED] = "imported",
        [OUTCOME_UNCHANGED] = "unchanged", [OUTCOME_MOVED_ON] = "moved_on",
        [OUTCOME_EMPTY] = "empty",         [OUTCOME_EXCLUDED] = "excluded",
        [OUTCOME_LEFT] = "left",           [OUTCOME_FAILED] = "failed",
    };

    return names[outcome];
}

void migration_item_set_head(struct migration_item *item, json_t *head)
{
    json_decref((json_t *)item->head.json);
    item->head = version_row_decode(head);
}

void migration_item_reset(struct migration_item *item)
{
    free(item->message);
    strings_release(&item->skipped);
    strings_release(&item->notes);
    json_decref(item->settings);
    json_decref(item->taken);
    json_decref(item->replaced);
    migration_item_set_head(item, NULL);
    *item = (struct migration_item){.state = item->state,
                                    .wanted = item->wanted,
                                    .head = item->head,
                                    .got_organization = item->got_organization,
                                    .is_planned = item->is_planned,
                                    .announced = item->announced};
    if (item->is_planned) {
        name_parse(item->wanted, &item->name, &(struct error){0});
    }
}

static void item_release(struct migration_item *item)
{
    migration_item_reset(item);
    free(item->wanted);
}

void migration_release(struct migration *migration)
{
    for (size_t i = 0; i < migration->count + migration->unselected_count; i++) {
        item_release(&migration->items[i]);
    }
    free(migration->items);
    source_states_release(&migration->states);
    json_decref(migration->readers);
    migration->readers = NULL;
    migration->items = NULL;
    migration->unselected_count = 0;
    migration->count = 0;
}

/* Takes over `message`. */
static void mark_left(struct migration_item *item, char *message)
{
    free(item->message);
    item->message = message;
    item->outcome = OUTCOME_LEFT;
}

static void name_item(struct migration_item *item, struct naming *naming)
{
    struct error err;

    item->wanted = naming_apply(naming, item->state, &item->got_organization);
    if (item->wanted == NULL) {
        item->outcome = OUTCOME_EXCLUDED;
    } else if (item->state->passed_over != NULL) {
        item->outcome = OUTCOME_EXCLUDED;
        item->message = mem_strdup(item->state->passed_over);
    } else if (name_parse(item->wanted, &item->name, &err) != ST_OK) {
        item->name = (struct name){0};
        mark_left(item, mem_printf("%s. Give it another with --map", err.message));
    } else if (item->state->left != NULL) {
        mark_left(item, mem_strdup(item->state->left));
    }
}

static int by_name(const void *a, const void *b)
{
    const struct migration_item *first = a;
    const struct migration_item *second = b;
    int order = strcmp(first->name.text, second->name.text);

    return order != 0 ? order : strcmp(first->state->origin, second->state->origin);
}

static void leave_for_clash(struct migration_item *item, const struct migration_item *other)
{
    mark_left(
        item,
        mem_printf(
            "its name clashes with that of %s. Give one of them another with --map SOURCE=NAME",
            other->state->origin));
}

enum status migration_plan(struct migration *migration, struct naming *naming, struct error *err)
{
    const struct source *source = migration->source;
    enum status status = source->driver->states(source->self, &migration->states, err);

    if (status != ST_OK) {
        return status;
    }
    struct migration_item *items = mem_alloc((migration->states.count + 1) * sizeof(*items));
    migration->items = items;
    migration->renames = naming_renames(naming);
    migration->count = migration->states.count;
    for (size_t i = 0; i < migration->count; i++) {
        items[i].state = &migration->states.items[i];
        migration_item_set_head(&items[i], NULL);
        name_item(&items[i], naming);
    }
    qsort(items, migration->count, sizeof(*items), by_name);
    for (size_t i = 1; i < migration->count; i++) {
        if (items[i].name.text[0] != '\0' &&
            text_equals(items[i].name.text, items[i - 1].name.text)) {
            leave_for_clash(&items[i], &items[i - 1]);
            leave_for_clash(&items[i - 1], &items[i]);
        }
    }
    for (size_t i = 0; i < migration->count; i++) {
        items[i].is_planned = items[i].outcome == OUTCOME_PLANNED;
        migration->planned += items[i].is_planned;
    }
    return naming_check_used(naming, err);
}

static enum status check_named(const struct migration *migration, const char *name,
                               struct error *err)
{
    struct suggestion nearest = {.typed = name};

    for (size_t i = 0; i < migration->count; i++) {
        const struct migration_item *item = &migration->items[i];

        if (text_equals(item->wanted, name) || text_equals(item->state->origin, name)) {
            return ST_OK;
        }
        if (item->wanted != NULL) {
            suggestion_offer(&nearest, item->wanted);
        }
    }
    return nearest.best != NULL
               ? error_set(err, ST_INVALID, "--only %s matches no state; did you mean %s?", name,
                           nearest.best)
               : error_set(err, ST_INVALID,
                           "--only %s matches no state; --dry-run without it shows the names",
                           name);
}

enum status migration_keep_only(struct migration *migration, const struct strings *names,
                                struct error *err)
{
    size_t kept = 0;

    for (size_t i = 0; i < names->count; i++) {
        if (check_named(migration, names->items[i], err) != ST_OK) {
            return ST_INVALID;
        }
    }
    for (struct migration_item *item = migration->items; item < migration->items + migration->count;
         item++) {
        if ((item->wanted != NULL && strings_contain(names, item->wanted)) ||
            strings_contain(names, item->state->origin)) {
            struct migration_item selected = *item;

            *item = migration->items[kept];
            migration->items[kept++] = selected;
        } else {
            migration->planned -= item->is_planned;
        }
    }
    migration->unselected_count = migration->count - kept;
    migration->count = kept;
    migration->is_named = true;
    return ST_OK;
}

bool migration_is_stopped(const struct migration *migration)
{
    return migration->target_lost || (migration->stop != NULL && *migration->stop);
}
