#include "tests/support/fake_hcp.h"

#include <string.h>

#include "base/file.h"
#include "base/http_client.h"
#include "base/text.h"

#define PAGE(rows, next) "{'data':[" rows "],'meta':{'pagination':{'next-page':" next "}}}"
#define WORKSPACE(name, locked, current)                                                           \
    "{'id':'ws-" name "','attributes':{'name':'" name "','locked':" locked "},"                    \
    "'relationships':{'current-state-version':{'data':" current "}}}"
#define VERSION(n, status)                                                                         \
    "{'id':'sv-" n "','attributes':{'serial':" n ",'status':'" status "',"                         \
    "'created-at':'2024-01-0" n "T10:00:00.000Z','hosted-state-download-url':'/download/" n "'},"  \
    "'relationships':{'created-by':{'data':{'id':'user-" n "'}}}}"
#define DATA(object) "{'data':" object "}"
#define DETAILED(name, attributes, project, current)                                               \
    DATA("{'id':'ws-" name "','attributes':{'name':'" name "','locked':false," attributes "},"     \
         "'relationships':{'project':{'data':{'id':'" project "','type':'projects'}},"             \
         "'current-state-version':{'data':" current "}}}")
#define ROW(attributes) "{'attributes':{" attributes "}}"
#define VARIABLE(key, category, hcl, sensitive, value)                                             \
    ROW("'key':'" key "','category':'" category "','hcl':" hcl ",'sensitive':" sensitive           \
        ",'value':" value)

static const struct {
    const char *path;
    const char *page;
    const char *body;
} documents[] = {
    {"organizations/acme/workspaces", "1",
     PAGE(WORKSPACE("app", "false", "{}") "," WORKSPACE("new", "false", "null"), "2")},
    {"organizations/acme/workspaces", "2",
     PAGE(WORKSPACE("app", "false", "{}") "," WORKSPACE("busy", "true",
                                                        "{}") "," WORKSPACE("late", "false", "{}"),
          "null")},
    {"workspaces/ws-app", NULL,
     DETAILED("app",
              "'tag-names':['web','eu'],'working-directory':'/envs/prod','execution-mode':'remote'",
              "prj-1", "{}")},
    {"workspaces/ws-app/effective-tag-bindings", NULL,
     DATA("[" ROW("'key':'env','value':'prod'") "," ROW("'key':'team','value':null") "]")},
    {"workspaces/ws-app/vars", "1",
     PAGE(VARIABLE("zones", "terraform", "true", "false",
                   "'[1]'") "," VARIABLE("db_password", "terraform", "false", "true", "null"),
          "2")},
    {"workspaces/ws-app/vars", "2",
     PAGE(VARIABLE("EMPTY", "env", "true", "false", "null") "," VARIABLE("API_KEY", "env", "false",
                                                                         "true", "null"),
          "null")},
    {"workspaces/ws-app/varsets", NULL, PAGE(ROW("'name':'aws'"), "null")},
    {"projects/prj-1", NULL, DATA(ROW("'name':'shop'"))},
    {"workspaces/ws-new", NULL,
     DETAILED("new", "'tag-names':['web'],'working-directory':null,'execution-mode':'local'",
              "prj-hidden", "null")},
    {"workspaces/ws-new/tag-bindings", NULL, DATA("[" ROW("'key':'env','value':'dev'") "]")},
    {"workspaces/ws-late", NULL, DATA(WORKSPACE("late", "true", "{}"))},
    {"workspaces/ws-app/current-state-version", NULL, DATA(VERSION("4", "finalized"))},
    {"state-versions", "1", PAGE(VERSION("5", "pending") "," VERSION("4", "finalized"), "2")},
    {"state-versions", "2",
     PAGE(VERSION("3", "discarded") "," VERSION("2", "finalized") "," VERSION(
              "1", "backing_data_soft_deleted"),
          "null")},
    {"state-versions/sv-1", NULL, DATA(VERSION("1", "backing_data_soft_deleted"))},
    {"state-versions/sv-2", NULL, DATA(VERSION("2", "finalized"))},
    {"state-versions/sv-4", NULL, DATA(VERSION("4", "finalized"))},
    /* These two replace earlier rows, if it is calm. */
    {"organizations/acme/workspaces", "2", PAGE("", "null")},
    {"state-versions", "2", PAGE(VERSION("2", "finalized"), "null")},
};

void fake_hcp_serve_archive(void *self, const struct mock_request *request,
                            struct mock_reply *reply)
{
    struct fake_hcp *service = self;

    service->token_leaked |= http_headers_find(&request->headers, "Authorization") != NULL;
    if (service->folder == NULL) {
        buf_add_text(&reply->body, request->path);
        return;
    }
    SCOPED_FREE char *path = mem_printf("%s%s", service->folder, strrchr(request->path, '/'));
    reply->status = file_read(path, 1 << 20, &reply->body, &(struct error){0}) == ST_OK ? 200 : 404;
}

static bool has_parameter(const struct mock_request *request, const char *name, const char *value)
{
    SCOPED(buf) query = {0};

    text_add_url_decoded(&query, span_of(request->query));
    SCOPED_FREE char *found = mock_parameter(buf_text(&query), name);
    return value == NULL || text_equals(found, value);
}

static void serve_document(const struct fake_hcp *service, const struct mock_request *request,
                           struct mock_reply *reply)
{
    bool filtered = has_parameter(request, "filter[organization][name]", "acme") &&
                    has_parameter(request, "filter[workspace][name]", "app");

    reply->status = 404;
    for (size_t i = 0; i < COUNT_OF(documents) - (service->is_calm ? 0 : 2); i++) {
        SCOPED_FREE char *path = mem_printf("/api/v2/%s", documents[i].path);

        if (text_equals(request->path, path) &&
            has_parameter(request, "page[number]", documents[i].page) &&
            (filtered || !text_equals(documents[i].path, "state-versions"))) {
            mock_reply_set(reply, 200, documents[i].body);
        }
    }
    for (size_t i = 0; i < reply->body.len; i++) {
        if (reply->body.data[i] == '\'') {
            reply->body.data[i] = '"';
        }
    }
}

void fake_hcp_serve(void *self, const struct mock_request *request, struct mock_reply *reply)
{
    struct fake_hcp *service = self;

    if (!text_equals(http_headers_find(&request->headers, "Authorization"), "Bearer s3cret")) {
        reply->status = 401;
    } else if (service->limited > 0) {
        service->limited--;
        reply->status = 429;
        http_headers_add(&reply->headers, "X-RateLimit-Reset", "20.5");
    } else if (span_starts_with(span_of(request->path), "/download/")) {
        SCOPED_FREE char *location =
            mem_printf("%s%s?signed=1", service->archive, strrchr(request->path, '/'));

        reply->status = 307;
        http_headers_add(&reply->headers, "Location", location);
    } else {
        serve_document(service, request, reply);
    }
}
