#include "backend/web/shortcuts.h"

#include <string.h>

#include "backend/http/pattern.h"
#include "base/text.h"

/* With {org} and {id}, the view is a tab of that workspace's state. The first match counts. */
static const struct {
    const char *pattern;
    const char *view;
} shortcuts[] = {
    {"/oauth/authorize", "authorize"},
    {"/app/settings/tokens", "tokens"},
    {"/app/{org}/{id}", ""},
    {"/app/{org}/{id}/runs", "/-/runs"},
    {"/app/{org}/{id}/runs/{secret}", "/-/runs/"},
    {"/app/{org}/workspaces/{id}", ""},
    {"/app/{org}/workspaces/{id}/runs", "/-/runs"},
    {"/app/{org}/workspaces/{id}/runs/{secret}", "/-/runs/"},
};

static void add_view(struct buf *link, const char *view, const struct path_parts *parts)
{
    buf_add_text(link, "#/");
    if (parts->org.len > 0) {
        buf_add_text(link, "states/");
        text_add_url_encoded(link, parts->org, "");
        buf_add_char(link, '/');
        text_add_url_encoded(link, parts->id, "");
    }
    buf_add_text(link, view);
    text_add_url_encoded(link, parts->secret, "");
}

static void add_query(struct buf *link, const struct strings *query)
{
    for (size_t i = 0; i < query->count; i++) {
        buf_add_text(link, i == 0 ? "?" : i % 2 == 0 ? "&" : "=");
        text_add_url_encoded(link, span_of(query->items[i]), "");
    }
}

bool shortcut_add_link(struct buf *link, const struct http_request *request)
{
    struct path_parts parts;

    for (size_t i = 0; i < COUNT_OF(shortcuts); i++) {
        if (!pattern_match(shortcuts[i].pattern, request->path, &parts)) {
            continue;
        }
        for (const char *at = strchr(request->path + 1, '/'); at != NULL;
             at = strchr(at + 1, '/')) {
            buf_add_text(link, "../");
        }
        add_view(link, shortcuts[i].view, &parts);
        add_query(link, &request->query);
        return true;
    }
    return false;
}
