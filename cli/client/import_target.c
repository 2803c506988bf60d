#include "cli/client/import_target.h"

#include "base/text.h"
#include "base/units.h"

enum {
    UPLOAD_BUDGET_BYTES = 64 * 1024 * 1024,
    SETTINGS_SOURCE_MAX_BYTES = 1024,
};

static enum status get_head(void *self, const struct name *name, json_t **head, struct error *err)
{
    const struct import_target *server = self;

    return client_get_head(server->client, name, head, err);
}

static enum status get_history(void *self, const struct name *name, json_t **versions,
                               struct error *err)
{
    const struct import_target *server = self;
    SCOPED_FREE char *path = client_path(name, "versions?nearest=false");

    return client_rows(server->client, path, "versions", versions, err);
}

static enum status read_version(void *self, const struct name *name, int64_t number,
                                struct buf *bytes, struct error *err)
{
    const struct import_target *server = self;
    SCOPED_FREE char *path = client_path_under("/state", name);

    client_path_add_number(&path, "version", number);
    return client_download(server->client, path, bytes, err);
}

/* A negative size ends a reservation. One upload alone may pass the budget. */
static void reserve_bytes(struct import_target *server, int64_t size)
{
    pthread_mutex_lock(&server->mutex);
    while (size > 0 && server->bytes_under_way > 0 &&
           server->bytes_under_way + size > UPLOAD_BUDGET_BYTES) {
        pthread_cond_wait(&server->has_room, &server->mutex);
    }
    server->bytes_under_way += size;
    pthread_cond_broadcast(&server->has_room);
    pthread_mutex_unlock(&server->mutex);
}

static enum status append_version(void *self, const struct name *name, int64_t expect,
                                  const struct import_version *version, json_t **appended,
                                  struct error *err)
{
    struct import_target *server = self;
    SCOPED_FREE char *path = client_path(name, "import");
    SCOPED(buf) context = {0};

    client_path_add_number(&path, "expect", expect);
    client_path_add_query(&path, "source", version->source);
    client_path_add_query(&path, "id", version->id);
    client_path_add_query(&path, "actor", version->actor);
    if (version->context.json != NULL) {
        doc_dump(version->context.json, &context);
        client_path_add_query(&path, "context", buf_text(&context));
    }
    if (version->time_ms > 0) {
        client_path_add_query(&path, "time", units_time(version->time_ms).text);
    }
    client_path_add_query(&path, "more", version->more ? "true" : NULL);
    client_path_add_query(&path, "force", version->force ? "true" : NULL);
    client_path_add_query(&path, "reason", server->reason);
    if (version->content == NULL) {
        return client_call(server->client, "DELETE", path, NULL, appended, err);
    }
    struct body *body = version->content->body;
    struct buf plain = {0};

    reserve_bytes(server, body->size);
    body_add_to(body, &plain);
    enum status status = client_post_bytes(server->client, path, buf_span(&plain), appended, err);
    buf_release(&plain);
    reserve_bytes(server, -body->size);
    return status;
}

static enum status take_settings(void *self, const struct name *name, const char *origin,
                                 const json_t *settings, json_t **report, struct error *err)
{
    const struct import_target *server = self;
    SCOPED_FREE char *path = client_path(name, "workspace/import");
    json_auto_t *request = json_pack("{sO}", "settings", settings);
    json_auto_t *valid = doc_string(origin);
    char source[SETTINGS_SOURCE_MAX_BYTES];

    text_copy(source, sizeof(source), json_string_value(valid));
    doc_set_text(request, "source", source);
    doc_set_text(request, "reason", server->reason);
    return client_call(server->client, "POST", path, request, report, err);
}

void import_target_init(struct import_target *server, struct client *client, const char *reason)
{
    *server = (struct import_target){
        .target = {server, get_head, get_history, read_version, append_version, take_settings},
        .client = client,
        .reason = reason,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .has_room = PTHREAD_COND_INITIALIZER,
    };
}

void import_target_release(struct import_target *server)
{
    pthread_cond_destroy(&server->has_room);
    pthread_mutex_destroy(&server->mutex);
}
