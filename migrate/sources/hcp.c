#include <inttypes.h>
#include <string.h>

#include "base/net.h"
#include "base/text.h"
#include "migrate/remote.h"
#include "migrate/sources/drivers.h"
#include "migrate/sources/hcp_objects.h"

#define SCHEME "hcp://"
#define PLAIN_SCHEME "hcp+http://"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define LOGIN_ADVICE "set TFE_TOKEN to a user's or team's token that may read state versions"
#define LOCKED_ADVICE                                                                              \
    "the workspace is locked. Run this again when its run has finished, or unlock it there"

struct organization {
    struct remote remote;
    char *api; /* Ends with '/'. */
    char *origin;
    char *name;
};

static void hcp_close(void *self)
{
    struct organization *organization = self;

    remote_release(&organization->remote);
    free(organization->api);
    free(organization->origin);
    free(organization->name);
    free(organization);
}

/* The clients' own variable for a host comes first. */
static const char *find_token(const char *host)
{
    SCOPED(buf) variable = {0};

    buf_add_text(&variable, "TF_TOKEN_");
    for (const char *at = host; *at != '\0'; at++) {
        buf_add(&variable, *at == '-' ? SPAN("__") : *at == '.' ? SPAN("_") : (struct span){at, 1});
    }
    const char *token = getenv(buf_text(&variable));
    return span_of(token).len > 0 ? token : getenv("TFE_TOKEN");
}

static enum status hcp_open(const char *text, const struct source_options *options, void **self,
                            struct error *err)
{
    bool plain = span_starts_with(span_of(text), PLAIN_SCHEME);
    const char *rest = text + strlen(plain ? PLAIN_SCHEME : SCHEME);
    SCOPED_FREE char *host = span_dup((struct span){rest, strspn(rest, LETTERS ".-:[]")});
    SCOPED_FREE char *api = mem_printf("%s://%s/api/v2/", plain ? "http" : "https", host);

    rest += strlen(host);
    struct span name = {rest + (*rest == '/'), *rest == '/' ? strspn(rest + 1, LETTERS "-_") : 0};
    rest = name.data + name.len;
    if (host[0] == '\0' || name.len == 0 || (*rest != '\0' && !text_equals(rest, "/"))) {
        return error_set(err, ST_INVALID,
                         "write SOURCE as " SCHEME
                         "HOST/ORGANIZATION; the token goes in TFE_TOKEN");
    }
    if (plain && !net_url_is_loopback(api)) {
        return error_set(err, ST_INVALID,
                         PLAIN_SCHEME " would send the token unencrypted, so it is only for a "
                                      "loopback address; use " SCHEME);
    }
    const char *token = find_token(host);
    if (span_of(token).len == 0) {
        return error_set(err, ST_INVALID, "there is no token for %s; " LOGIN_ADVICE, host);
    }
    struct organization *organization = mem_alloc(sizeof(*organization));
    organization->api = mem_strdup(api);
    organization->name = span_dup(name);
    organization->origin = mem_printf(SCHEME "%s/%s", host, organization->name);
    remote_init(&organization->remote, options, mem_printf("Bearer %s", token), LOGIN_ADVICE);
    *self = organization;
    return ST_OK;
}

/* Gives a reply whose `data` is of this type. ST_ABSENT: there is none, for this token. */
static enum status get_document(struct organization *organization, const char *path,
                                json_type data_type, json_t **document, struct error *err)
{
    SCOPED_FREE char *url = mem_printf("%s%s", organization->api, path);
    SCOPED(buf) text = {0};
    enum status status =
        source_is_stopped(&organization->remote.options)
            ? error_set(err, ST_FAILED, "interrupted")
            : remote_get(&organization->remote, organization->api, url, &text, err);

    if (status == ST_ABSENT) {
        return error_set(err, ST_ABSENT,
                         "the source answered that %.*s does not exist, as it does for what a "
                         "token may not see; check SOURCE, and " LOGIN_ADVICE,
                         (int)strcspn(path, "?"), path);
    }
    if (status != ST_OK) {
        return status;
    }
    json_auto_t *parsed = doc_parse(buf_span(&text));
    const json_t *data = json_object_get(parsed, "data");
    if (data == NULL || json_typeof(data) != data_type) {
        return error_set(err, ST_FAILED,
                         "the reply is not from the API of HCP Terraform or Terraform Enterprise; "
                         "check the host in SOURCE");
    }
    *document = json_incref(parsed);
    return ST_OK;
}

/* To the runner, ST_ABSENT means that a version is gone for good. */
static enum status fail_if_absent(enum status status)
{
    return status == ST_ABSENT ? ST_FAILED : status;
}

static enum status allow_absent(enum status status)
{
    return status == ST_ABSENT ? ST_OK : status;
}

/* Gives the `data` of FOLDER/ID followed by `leaf`. */
static enum status get_object(struct organization *organization, const char *folder, const char *id,
                              const char *leaf, json_t **object, struct error *err)
{
    SCOPED(buf) path = {0};
    json_auto_t *document = NULL;

    buf_printf(&path, "%s/", folder);
    text_add_url_encoded(&path, span_of(id), "");
    buf_add_text(&path, leaf);
    enum status status = get_document(organization, buf_text(&path), JSON_OBJECT, &document, err);
    *object = json_incref(json_object_get(document, "data"));
    return status;
}

static const json_t *nested_member(const json_t *object, const char *outer, const char *inner)
{
    return json_object_get(json_object_get(object, outer), inner);
}

/* `path` ends where a parameter can follow. Pages are asked for by number, since the links in a
 * reply can name a host behind a proxy. */
static enum status get_all(struct organization *organization, const char *path, json_t *rows,
                           struct error *err)
{
    for (int64_t number = 1;; number++) {
        SCOPED_FREE char *page_path =
            mem_printf("%spage%%5Bsize%%5D=100&page%%5Bnumber%%5D=%" PRId64, path, number);
        json_auto_t *page = NULL;
        enum status status = get_document(organization, page_path, JSON_ARRAY, &page, err);

        if (status != ST_OK) {
            return status;
        }
        json_array_extend(rows, json_object_get(page, "data"));
        int64_t next = doc_number(nested_member(page, "meta", "pagination"), "next-page", 0);
        if (next == 0 && !json_is_string(nested_member(page, "links", "next"))) {
            return ST_OK;
        }
        if ((next != 0 && next != number + 1) ||
            json_array_size(json_object_get(page, "data")) == 0) {
            return error_set(err, ST_FAILED,
                             "the source's pages do not follow one another; check any proxy in "
                             "front of it");
        }
    }
}

static bool is_locked(const json_t *workspace)
{
    return json_is_true(nested_member(workspace, "attributes", "locked"));
}

static enum status hcp_states(void *self, struct source_states *states, struct error *err)
{
    struct organization *organization = self;
    SCOPED_FREE char *path = mem_printf("organizations/%s/workspaces?", organization->name);
    json_auto_t *rows = json_array();
    json_auto_t *seen = json_object();
    enum status status = fail_if_absent(get_all(organization, path, rows, err));

    for (size_t i = 0; status == ST_OK && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *id = doc_text(row, "id", "");
        const char *name = doc_text(json_object_get(row, "attributes"), "name", "");

        /* A workspace that is made meanwhile pushes a row onto the next page. */
        if (doc_flag(seen, id)) {
            continue;
        }
        doc_set_flag(seen, id, true);
        *source_states_add(states) = (struct source_state){
            .origin = mem_printf("%s/%s", organization->origin, name),
            .name = mem_strdup(name),
            .workspace = mem_strdup(name),
            .left = is_locked(row) ? mem_strdup(LOCKED_ADVICE) : NULL,
            .handle = mem_strdup(id),
            .organization = mem_strdup(organization->name),
            .has_settings = true,
        };
    }
    return status;
}

static enum status hcp_versions(void *self, const struct source_state *state,
                                struct source_versions *versions, struct error *err)
{
    struct organization *organization = self;
    SCOPED(buf) path = {0};
    json_auto_t *rows = json_array();
    json_auto_t *current = NULL;
    json_auto_t *workspace = NULL;
    enum status status = get_object(self, "workspaces", state->handle, "", &workspace, err);

    if (status != ST_OK || is_locked(workspace) || hcp_is_stateless(workspace)) {
        return is_locked(workspace) ? error_set(err, ST_LOCKED, LOCKED_ADVICE)
                                    : fail_if_absent(status);
    }
    buf_printf(&path, "state-versions?filter%%5Borganization%%5D%%5Bname%%5D=%s",
               organization->name);
    buf_add_text(&path, "&filter%5Bworkspace%5D%5Bname%5D=");
    text_add_url_encoded(&path, span_of(state->workspace), "");
    buf_add_char(&path, '&');
    status = get_all(organization, buf_text(&path), rows, err);
    if (status == ST_OK) {
        status =
            get_object(self, "workspaces", state->handle, "/current-state-version", &current, err);
    }
    if (status != ST_OK) {
        return fail_if_absent(status);
    }
    /* The list is newest first. */
    for (size_t i = json_array_size(rows); i > 0; i--) {
        hcp_add_version(versions, json_array_get(rows, i - 1));
    }
    size_t listed = versions->count;
    hcp_add_version(versions, current);
    if (versions->count == listed) {
        return error_set(err, ST_FAILED,
                         "its current version is still being uploaded; run this again later");
    }
    source_versions_drop_repeats(versions);
    versions->ordered = true;
    return ST_OK;
}

/* A download address may be signed and expire, so it is asked for just before its use. */
static enum status hcp_read(void *self, const struct source_state *state,
                            const struct source_version *version, struct buf *bytes,
                            struct error *err)
{
    struct organization *organization = self;
    json_auto_t *object = NULL;
    enum status status = get_object(self, "state-versions", version->id, "", &object, err);
    const json_t *attributes = json_object_get(object, "attributes");
    const char *url = doc_text(attributes, "hosted-state-download-url", NULL);

    (void)state;
    if (status != ST_OK) {
        return fail_if_absent(status);
    }
    if (span_starts_with(span_of(doc_text(attributes, "status", "")), "backing_data_")) {
        return error_set(err, ST_ABSENT, "the source's retention policy has removed its content");
    }
    if (url == NULL) {
        return error_set(err, ST_FAILED, "the source gives no download address; " LOGIN_ADVICE);
    }
    return remote_get(&organization->remote, organization->api, url, bytes, err);
}

/* Leaves `rows` NULL if the server is too old for this list, or the token may not see it. */
static enum status get_list(struct organization *organization, const char *id, const char *leaf,
                            json_t **rows, struct error *err)
{
    SCOPED(buf) path = {0};
    json_auto_t *found = json_array();

    buf_add_text(&path, "workspaces/");
    text_add_url_encoded(&path, span_of(id), "");
    buf_printf(&path, "/%s?", leaf);
    enum status status = get_all(organization, buf_text(&path), found, err);
    *rows = status == ST_OK ? json_incref(found) : NULL;
    return allow_absent(status);
}

static enum status hcp_read_settings(void *self, const struct source_state *state,
                                     json_t **settings, struct strings *notes, struct error *err)
{
    const char *id = state->handle;
    SCOPED(hcp_workspace) found = {0};
    enum status status =
        fail_if_absent(get_object(self, "workspaces", id, "", &found.workspace, err));
    const char *project = hcp_project_id(found.workspace);

    if (status == ST_OK && project != NULL) {
        status = allow_absent(get_object(self, "projects", project, "", &found.project, err));
    }
    /* These include what it inherits from its project. */
    if (status == ST_OK) {
        status = get_list(self, id, "effective-tag-bindings", &found.bindings, err);
    }
    if (status == ST_OK && found.bindings == NULL) {
        status = get_list(self, id, "tag-bindings", &found.bindings, err);
    }
    if (status == ST_OK) {
        status = get_list(self, id, "vars", &found.variables, err);
    }
    if (status == ST_OK) {
        status = get_list(self, id, "varsets", &found.variable_sets, err);
    }
    if (status == ST_OK) {
        *settings = hcp_settings(&found, notes);
    }
    return status;
}

const struct source_driver source_hcp = {
    .open = hcp_open,
    .close = hcp_close,
    .states = hcp_states,
    .versions = hcp_versions,
    .read = hcp_read,
    .settings = hcp_read_settings,
};
