#include "backend/cloud/workspaces/listing.h"

#include <string.h>

#include "backend/api/access.h"
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/workspaces/resource.h"
#include "base/text.h"

enum {
    /* Pages go by number, so each costs as much as the whole list. */
    PAGE_ROWS_MAX = 1000
};

struct search {
    const struct exchange *exchange;
    const char *part_of_name; /* May be NULL. */
    struct strings tags;
    struct strings bindings; /* Key, value, key, value... An empty value stands for any. */
    struct buf project;
};

static void search_release(struct search *search)
{
    strings_release(&search->tags);
    strings_release(&search->bindings);
    buf_release(&search->project);
}

static enum status search_init(struct search *search, const struct exchange *exchange,
                               struct error *err)
{
    const char *project = query_text(exchange, "filter[project][id]");

    search->exchange = exchange;
    search->part_of_name = query_text(exchange, "search[name]");
    strings_split(&search->tags, query_text(exchange, "search[tags]"), ",");
    for (size_t i = 0;; i++) {
        SCOPED_FREE char *key = mem_printf("filter[tagged][%zu][key]", i);
        SCOPED_FREE char *value = mem_printf("filter[tagged][%zu][value]", i);

        if (query_text(exchange, key) == NULL) {
            break;
        }
        strings_add(&search->bindings, span_of(query_text(exchange, key)));
        strings_add(&search->bindings, span_of(query_text(exchange, value)));
    }
    return project == NULL ? ST_OK : project_of_id(project, &search->project, err);
}

static bool name_matches(void *self, const char *name)
{
    const struct search *search = self;

    return access_allows(search->exchange, ACTION_AUDIT, name) &&
           (search->part_of_name == NULL ||
            strstr(name + strcspn(name, "/") + 1, search->part_of_name) != NULL);
}

/* A plain tag counts as a key without a value. */
static bool has_tag(const struct workspace_settings *settings, const char *key, const char *value)
{
    const char *bound = doc_text(settings->tag_bindings, key, NULL);

    return value[0] != '\0' ? text_equals(bound, value)
                            : bound != NULL || doc_has_text(settings->tags, key);
}

/* No client moves a workspace into a project, so one that is in none is found in each. */
static bool settings_match(const struct search *search, const struct workspace_settings *settings)
{
    const char *project = settings->project;
    bool matches = search->project.len == 0 || project[0] == '\0' ||
                   buf_equals(&search->project, span_of(project));

    for (size_t i = 0; matches && i < search->tags.count; i++) {
        matches = has_tag(settings, search->tags.items[i], "");
    }
    for (size_t i = 0; matches && i < search->bindings.count; i += 2) {
        matches = has_tag(settings, search->bindings.items[i], search->bindings.items[i + 1]);
    }
    return matches;
}

static enum status list_visible(struct search *search, bool registered_only,
                                struct workspace_list *list, struct error *err)
{
    SCOPED_FREE char *prefix = mem_printf("%s/", search->exchange->org);
    struct workspaces_query query = {prefix, registered_only, name_matches, search};

    return workspaces_list(search->exchange->options->workspaces, &query, list, err);
}

static json_t *describe_pages(int64_t number, int64_t size, int64_t count)
{
    int64_t pages = count == 0 ? 1 : (count + size - 1) / size;

    return json_pack("{s{sI so sI sI}}", "pagination", "current-page", (json_int_t)number,
                     "next-page", number < pages ? json_integer(number + 1) : json_null(),
                     "total-pages", (json_int_t)pages, "total-count", (json_int_t)count);
}

enum status listing_workspaces(struct exchange *exchange, struct error *err)
{
    SCOPED(search) search = {0};
    SCOPED(workspace_list) list = {0};
    int64_t number = 1;
    int64_t size = PAGE_ROWS_MAX;
    int64_t count = 0;

    if (exchange_query_number(exchange, "page[number]", 1, &number, err) != ST_OK ||
        exchange_query_number(exchange, "page[size]", 1, &size, err) != ST_OK ||
        search_init(&search, exchange, err) != ST_OK) {
        return ST_INVALID;
    }
    enum status status =
        list_visible(&search, search.tags.count + search.bindings.count > 0, &list, err);
    if (status != ST_OK) {
        return status;
    }
    json_t *rows = json_array();
    size = size < PAGE_ROWS_MAX ? size : PAGE_ROWS_MAX;
    for (size_t i = 0; i < list.count; i++) {
        if (settings_match(&search, &list.items[i].settings) && count++ / size == number - 1) {
            json_array_append_new(rows, workspace_resource(exchange, &list.items[i]));
        }
    }
    return jsonapi_reply_document(
        exchange, 200,
        json_pack("{so so}", "data", rows, "meta", describe_pages(number, size, count)));
}

/* Any project that is asked for by name exists, so a client never has to create one. */
enum status listing_projects(struct exchange *exchange, struct error *err)
{
    const char *asked = query_text(exchange, "filter[names]");
    SCOPED(search) search = {.exchange = exchange};
    SCOPED(workspace_list) list = {0};
    SCOPED(strings) names = {0};
    enum status status = asked != NULL ? ST_OK : list_visible(&search, true, &list, err);

    if (status != ST_OK) {
        return status;
    }
    strings_add(&names, span_of(asked));
    for (size_t i = 0; i < list.count; i++) {
        strings_add(&names, span_of(list.items[i].settings.project));
    }
    strings_sort(&names);

    json_t *rows = json_array();
    for (size_t i = 0; i < names.count; i++) {
        if (!text_equals(names.items[i], i == 0 ? "" : names.items[i - 1])) {
            json_array_append_new(rows, project_resource(names.items[i]));
        }
    }
    int64_t count = (int64_t)json_array_size(rows);
    return jsonapi_reply_document(
        exchange, 200, json_pack("{so so}", "data", rows, "meta", describe_pages(1, count, count)));
}
