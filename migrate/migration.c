#include "migrate/migration.h"

#include <string.h>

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

void migration_release(struct migration *migration)
{
    for (size_t i = 0; i < migration->count; i++) {
        free(migration->items[i].wanted);
        free(migration->items[i].message);
        strings_release(&migration->items[i].skipped);
        migration_item_set_head(&migration->items[i], NULL);
        json_decref(migration->items[i].settings);
        json_decref(migration->items[i].taken);
        strings_release(&migration->items[i].notes);
    }
    free(migration->items);
    source_states_release(&migration->states);
    migration->items = NULL;
    migration->count = 0;
}

/* Takes over `message`. */
static void leave(struct migration_item *item, char *message)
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
    } else if (name_parse(item->wanted, &item->name, &err) != ST_OK) {
        item->name = (struct name){0};
        leave(item, mem_printf("%s. Give it another with --map", err.message));
    } else if (item->state->left != NULL) {
        leave(item, mem_strdup(item->state->left));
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
    leave(item,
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
        migration->planned += items[i].outcome == OUTCOME_PLANNED;
    }
    return naming_check_used(naming, err);
}

bool migration_is_stopped(const struct migration *migration)
{
    return migration->target_lost || (migration->stop != NULL && *migration->stop);
}
