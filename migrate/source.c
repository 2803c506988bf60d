#include "migrate/source.h"

struct source_state *source_states_add(struct source_states *states)
{
    states->items = mem_resize(states->items, states->count + 1, sizeof *states->items);
    states->items[states->count] = (struct source_state){0};
    return &states->items[states->count++];
}

void source_states_release(struct source_states *states)
{
    for (size_t i = 0; i < states->count; i++) {
        free(states->items[i].origin);
        free(states->items[i].name);
        free(states->items[i].workspace);
        free(states->items[i].left);
        free(states->items[i].handle);
    }
    free(states->items);
    *states = (struct source_states){0};
}

struct source_version *source_versions_add(struct source_versions *versions)
{
    versions->items = mem_resize(versions->items, versions->count + 1, sizeof *versions->items);
    versions->items[versions->count] = (struct source_version){.serial = SOURCE_NO_SERIAL};
    return &versions->items[versions->count++];
}

void source_versions_release(struct source_versions *versions)
{
    for (size_t i = 0; i < versions->count; i++) {
        free(versions->items[i].id);
        free(versions->items[i].label);
        free(versions->items[i].actor);
        free(versions->items[i].handle);
    }
    free(versions->items);
    *versions = (struct source_versions){0};
}

void source_release(struct source *source)
{
    if (source->driver != NULL) {
        source->driver->close(source->self);
    }
    *source = (struct source){0};
}
