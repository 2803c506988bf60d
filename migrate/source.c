#include "migrate/source.h"

bool source_is_stopped(const struct source_options *options)
{
    return options->stop != NULL && *options->stop;
}

struct backoff source_backoff(const struct source_options *options)
{
    return backoff_start(options->clock, options->settings->wait.number);
}

bool source_waits_out(const struct source_options *options, enum status status,
                      struct backoff *backoff)
{
    return (status == ST_UNAVAILABLE || status == ST_UNSURE) && !source_is_stopped(options) &&
           backoff_pause(backoff);
}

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
        free(states->items[i].organization);
    }
    free(states->items);
    *states = (struct source_states){0};
}

struct source_version *source_versions_add(struct source_versions *versions)
{
    versions->items = mem_resize(versions->items, versions->count + 1, sizeof *versions->items);
    versions->items[versions->count] = (struct source_version){0};
    return &versions->items[versions->count++];
}

static void version_release(struct source_version *version)
{
    free(version->id);
    free(version->label);
    free(version->actor);
    json_decref(version->context);
    free(version->handle);
    free(version->tag);
}

void source_versions_release(struct source_versions *versions)
{
    for (size_t i = 0; i < versions->count; i++) {
        version_release(&versions->items[i]);
    }
    free(versions->items);
    *versions = (struct source_versions){0};
}

void source_versions_drop_repeats(struct source_versions *versions)
{
    json_auto_t *last = json_object();
    size_t kept = 0;

    for (size_t i = 0; i < versions->count; i++) {
        json_object_set_new_nocheck(last, versions->items[i].id, json_integer((json_int_t)i));
    }
    for (size_t i = 0; i < versions->count; i++) {
        if (doc_number(last, versions->items[i].id, 0) == (int64_t)i) {
            versions->items[kept++] = versions->items[i];
        } else {
            version_release(&versions->items[i]);
        }
    }
    versions->count = kept;
}

void source_release(struct source *source)
{
    if (source->driver != NULL) {
        source->driver->close(source->self);
    }
    *source = (struct source){0};
}
