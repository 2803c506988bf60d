/* The status of many workspaces, from their settings and the index's copy of their newest runs. */
#include "backend/insight/index/run_heads.h"
#include "backend/runs/drift/internal.h"
#include "backend/workspaces/choose.h"
#include "base/parallel.h"

static struct drift_facts facts_of(const struct workspace *workspace, const json_t *heads,
                                   int64_t now_ms)
{
    struct run_head head = run_head_decode(json_object_get(heads, workspace->name.text));

    return (struct drift_facts){workspace, run_index_decode(head.index), head.is_damaged,
                                head.version, now_ms};
}

void survey_release(struct survey *survey)
{
    free(survey->items);
    workspace_list_release(&survey->workspaces);
    json_decref(survey->heads);
}

static bool is_covered(const struct drift_query *query, const char *name)
{
    return name_pattern_covers(query->pattern, name) &&
           (query->is_visible == NULL || query->is_visible(query->self, name));
}

enum status survey_make(struct drift *drift, const struct drift_query *query, bool can_wait,
                        struct survey *survey, struct error *err)
{
    SCOPED(entry) settings_head = {0};
    SCOPED(strings) unregistered = {0};
    const char *name = NULL;
    json_t *head = NULL;
    enum status status =
        run_heads_list(drift->index, query->pattern, can_wait, &survey->heads, &settings_head, err);

    /* Where workspaces are remote by default, a state can have runs and no settings. */
    json_object_foreach (survey->heads, name, head) {
        if (run_head_decode(head).is_live) {
            strings_add(&unregistered, span_of(name));
        }
    }
    struct workspaces_choice choice = {&unregistered, query->pattern, &settings_head};
    if (status == ST_OK) {
        status = workspaces_choose(drift->runs->workspaces, &choice, &survey->workspaces, err);
    }
    survey->items = mem_resize(NULL, survey->workspaces.count + 1, sizeof(*survey->items));
    for (size_t i = 0; status == ST_OK && i < survey->workspaces.count; i++) {
        const struct workspace *workspace = &survey->workspaces.items[i];

        if (drift_concerns(workspace) && is_covered(query, workspace->name.text)) {
            survey->items[survey->count++] =
                facts_of(workspace, survey->heads, runs_now_ms(drift->runs));
        }
    }
    return status;
}

enum status drift_list(struct drift *drift, const struct drift_query *query, json_t *list,
                       struct error *err)
{
    SCOPED(survey) survey = {0};
    enum status status = survey_make(drift, query, false, &survey, err);

    for (size_t i = 0; i < survey.count; i++) {
        json_array_append_new(list, drift_view(&survey.items[i]));
    }
    return status;
}

struct page_drift {
    struct runs *runs;
    const json_t *heads; /* NULL if the store is to be asked. */
    struct workspace_list workspaces;
    json_t **views; /* One for each workspace; NULL if its status is "off". */
};

static void page_drift_release(struct page_drift *page)
{
    for (size_t i = 0; i < page->workspaces.count; i++) {
        json_decref(page->views[i]);
    }
    free(page->views);
    workspace_list_release(&page->workspaces);
}

static enum status view_workspace(void *self, size_t place, struct error *err)
{
    struct page_drift *page = self;
    const struct workspace *workspace = &page->workspaces.items[place];
    struct drift_facts facts = facts_of(workspace, page->heads, runs_now_ms(page->runs));
    SCOPED(run_journal) journal = {.runs = page->runs, .name = &workspace->name};
    enum status status = ST_OK;

    if (page->heads == NULL && drift_concerns(workspace)) {
        status = run_journal_read(&journal, NULL, err);
        facts.index = journal.newest.index;
        facts.version = drift_record_decode(facts.index.drift).version;
        facts.is_damaged = status != ST_OK;
    }
    if (drift_judge(&facts, NULL) != DRIFT_OFF) {
        page->views[place] = drift_view(&facts);
    }
    return status == ST_UNAVAILABLE ? status : ST_OK;
}

enum status drift_add_to_states(struct drift *drift, const struct state_list *states, json_t *rows,
                                struct error *err)
{
    SCOPED(page_drift) page = {.runs = drift->runs, .heads = states->run_heads};
    SCOPED(strings) names = {0};
    json_auto_t *by_name = json_object();

    for (size_t i = 0; i < states->page.count; i++) {
        strings_add(&names, span_of(states->page.names[i].text));
        json_object_set(by_name, states->page.names[i].text, json_array_get(rows, i));
    }
    struct workspaces_choice choice = {&names, NULL,
                                       page.heads != NULL ? &states->settings_head : NULL};
    enum status status = workspaces_choose(drift->runs->workspaces, &choice, &page.workspaces, err);

    page.views = mem_alloc(page.workspaces.count * sizeof(json_t *));
    if (status == ST_OK && page.heads == NULL) {
        status = parallel_for(page.workspaces.count, view_workspace, &page, err);
    }
    for (size_t i = 0; status == ST_OK && i < page.workspaces.count; i++) {
        status = page.heads != NULL ? view_workspace(&page, i, err) : ST_OK;
        field_put_json(json_object_get(by_name, page.workspaces.items[i].name.text), "drift",
                       page.views[i]);
    }
    return status;
}
