#include "migrate/sources/bucket.h"

#include <string.h>

#include "backend/store/s3/address.h"
#include "backend/store/s3/client.h"
#include "base/doc.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/units.h"
#include "migrate/sources/bucket_listing.h"

#define LOCK_SUFFIX ".tflock"
#define LOCKED_ADVICE                                                                              \
    "it is locked: a " LOCK_SUFFIX " object lies beside it. Run this again when that client has "  \
    "finished, or free a stale lock with `terraform force-unlock`"

struct bucket {
    struct source_options options;
    struct s3_client *client;
    struct buf name;
    struct buf stem;  /* PREFIX without a final '/': a folder, or one key. */
    char *workspaces; /* Their prefix, with a final '/'. */
    atomic_bool lacks_versions;
};

static bool bucket_claims(const char *text)
{
    return span_starts_with(span_of(text), "s3://");
}

static void bucket_close(void *self)
{
    struct bucket *bucket = self;

    s3_client_free(bucket->client);
    buf_release(&bucket->name);
    buf_release(&bucket->stem);
    free(bucket->workspaces);
    free(bucket);
}

/* Whether `text` ends so; if it does, that end is cut off. */
static bool cut_suffix(struct span *text, const char *suffix)
{
    size_t len = strlen(suffix);
    bool found =
        text->len >= len && span_equals(span_slice(*text, text->len - len, len), span_of(suffix));

    text->len -= found ? len : 0;
    return found;
}

static bool ends_with(const char *text, const char *suffix)
{
    struct span rest = span_of(text);

    return cut_suffix(&rest, suffix);
}

static enum status bucket_open(const char *text, const struct source_options *options, void **self,
                               struct error *err)
{
    const char *given = options->workspace_key_prefix;
    const char *prefix = given != NULL ? given : "env:";
    struct s3_options s3 = {.addressing = options->settings->s3_addressing.text,
                            .clock = options->clock};

    if (prefix[0] == '\0' || prefix[0] == '/' || ends_with(prefix, "/")) {
        return error_set(err, ST_INVALID,
                         "--workspace-key-prefix must not be empty, or start or end with '/'; "
                         "give it as the backend block has it");
    }
    struct bucket *bucket = mem_alloc(sizeof(*bucket));
    bucket->options = *options;
    bucket->workspaces = mem_printf("%s/", prefix);
    enum status status = s3_url_parse(text, &bucket->name, &bucket->stem, err);
    if (status == ST_OK) {
        status = s3_client_open(buf_text(&bucket->name), &s3, &bucket->client, err);
    }
    if (status != ST_OK) {
        bucket_close(bucket);
        return status;
    }
    if (bucket->stem.len > 0) {
        buf_truncate(&bucket->stem, bucket->stem.len - 1);
    }
    *self = bucket;
    return ST_OK;
}

static enum status get(struct bucket *bucket, struct s3_request request, struct s3_reply *reply,
                       struct error *err)
{
    struct backoff backoff = source_backoff(&bucket->options);
    enum status status = ST_OK;

    request.method = "GET";
    if (source_is_stopped(&bucket->options)) {
        return error_set(err, ST_FAILED, "interrupted");
    }
    do {
        status = s3_client_send(bucket->client, &request, reply, err);
    } while (reply->http.status != 501 && source_waits_out(&bucket->options, status, &backoff));
    return status;
}

static enum status ask_for_page(struct bucket *bucket, const char *prefix, bool versioned,
                                const struct bucket_page *before, struct s3_reply *reply,
                                struct error *err)
{
    struct sigv4_parameter query[5] = {
        {versioned ? "versions" : "list-type", versioned ? "" : "2"},
        {"encoding-type", "url"},
        {"prefix", prefix},
    };
    struct s3_request request = {.query = query,
                                 .query_count = 3,
                                 .permission = "s3:ListBucketVersions, also for the workspaces"};

    if (before->next_key != NULL) {
        query[request.query_count++] = (struct sigv4_parameter){
            versioned ? "key-marker" : "continuation-token", before->next_key};
    }
    if (before->next_version != NULL) {
        query[request.query_count++] =
            (struct sigv4_parameter){"version-id-marker", before->next_version};
    }
    return get(bucket, request, reply, err);
}

/* Replaces `page` with the one after it. */
static enum status turn_page(struct bucket *bucket, const char *prefix, struct bucket_page *page,
                             struct error *err)
{
    SCOPED(s3_reply) reply = {0};
    SCOPED(bucket_page) before = *page;
    bool versioned = !bucket->lacks_versions;
    enum status status = ask_for_page(bucket, prefix, versioned, &before, &reply, err);

    *page = (struct bucket_page){0};
    if (versioned && reply.http.status == 501 && before.next_key == NULL) {
        versioned = false;
        bucket->lacks_versions = true;
        status = ask_for_page(bucket, prefix, versioned, &before, &reply, err);
    }
    if (status == ST_OK &&
        (!bucket_page_parse(page, buf_span(&reply.http.body), versioned) ||
         (page->truncated && text_equals(page->next_key, before.next_key) &&
          span_equals(span_of(page->next_version), span_of(before.next_version))))) {
        status = error_set(err, ST_FAILED,
                           "the reply is not a whole listing, or repeats the one before; check "
                           "AWS_ENDPOINT_URL and any proxy between");
    }
    return status == ST_OK
               ? ST_OK
               : error_wrap(err, status, "list s3://%s/%s", buf_text(&bucket->name), prefix);
}

/* It may take the object over. */
typedef void object_taker(void *self, struct bucket_object *object);

static enum status each_object(struct bucket *bucket, const char *prefix, object_taker *take,
                               void *self, struct error *err)
{
    SCOPED(bucket_page) page = {0};
    enum status status = ST_OK;

    do {
        status = turn_page(bucket, prefix, &page, err);
        for (size_t i = 0; status == ST_OK && i < page.objects.count; i++) {
            take(self, &page.objects.items[i]);
        }
    } while (status == ST_OK && page.truncated);
    return status;
}

/* `range` may be NULL. */
static enum status get_object(struct bucket *bucket, const struct bucket_object *object,
                              const char *range, struct s3_reply *reply, struct error *err)
{
    SCOPED(strings) headers = {0};
    struct sigv4_parameter version = {"versionId", object->version ? object->version : "null"};
    struct s3_request request = {
        .key = object->key,
        .query = &version,
        .query_count = object->version != NULL || !object->latest,
        .headers = &headers,
        .permission = "s3:GetObject and s3:GetObjectVersion",
    };

    http_headers_add(&headers, "Range", range);
    return get(bucket, request, reply, err);
}

/* Gives the key that the backend block names, and the workspace, which is empty for the default. */
static const char *split_key(const struct bucket *bucket, const char *key, struct span *workspace)
{
    const char *name = key + strnlen(key, strlen(bucket->workspaces));
    const char *slash = strchr(name, '/');
    bool in_workspace =
        span_starts_with(span_of(key), bucket->workspaces) && slash != NULL && slash > name;

    *workspace = (struct span){name, in_workspace ? (size_t)(slash - name) : 0};
    return in_workspace ? slash + 1 : key;
}

static bool is_under_stem(const struct bucket *bucket, const char *key)
{
    size_t len = bucket->stem.len;

    return len == 0 ||
           (span_starts_with(span_of(key), bucket->stem.data) && strchr("/", key[len]) != NULL);
}

struct census {
    struct bucket *bucket;
    json_t *seen;                  /* Keys, to true. */
    json_t *locks;                 /* The keys of live locks, to true. */
    struct bucket_objects objects; /* Of each key, the newest version that has content. */
    bool *is_state;
};

static void census_release(struct census *census)
{
    json_decref(census->seen);
    json_decref(census->locks);
    bucket_objects_release(&census->objects);
    free(census->is_state);
}

static void count_object(void *self, struct bucket_object *object)
{
    struct census *census = self;
    struct span workspace;
    const char *key = object->key;

    if (object->tag == NULL || ends_with(key, "/") || doc_flag(census->seen, key)) {
        return;
    }
    if (ends_with(key, LOCK_SUFFIX)) {
        if (object->latest) {
            json_object_set_new_nocheck(census->locks, key, json_true());
        }
    } else if (is_under_stem(census->bucket, key) ||
               is_under_stem(census->bucket, split_key(census->bucket, key, &workspace))) {
        json_object_set_new_nocheck(census->seen, key, json_true());
        bucket_objects_take(&census->objects, object);
    }
}

/* A key need not end in .tfstate. An object that cannot be looked at is kept, so that its read
 * reports why. */
static enum status sniff(void *self, size_t index, struct error *err)
{
    struct census *census = self;
    const struct bucket_object *object = &census->objects.items[index];
    SCOPED(s3_reply) reply = {0};

    if (ends_with(object->key, ".tfstate")) {
        census->is_state[index] = true;
        return ST_OK;
    }
    enum status status = get_object(census->bucket, object, "bytes=0-4095", &reply, err);
    const char *start = buf_text(&reply.http.body);
    census->is_state[index] = status != ST_OK ? reply.http.status != 416
                                              : start[strspn(start, " \t\r\n")] == '{' &&
                                                    strstr(start, "\"serial\"") != NULL &&
                                                    strstr(start, "\"lineage\"") != NULL;
    return reply.http.status == 0 ? status : ST_OK;
}

static void add_state(const struct census *census, const char *key, struct source_states *states)
{
    struct source_state *state = source_states_add(states);
    SCOPED_FREE char *lock = mem_printf("%s" LOCK_SUFFIX, key);
    struct span workspace;
    struct span stack = span_of(split_key(census->bucket, key, &workspace));

    if (!cut_suffix(&stack, "/terraform.tfstate")) {
        cut_suffix(&stack, ".tfstate");
    }
    state->origin = mem_printf("s3://%s/%s", buf_text(&census->bucket->name), key);
    state->name = mem_printf("%.*s%s%.*s", (int)stack.len, stack.data, workspace.len ? "/" : "",
                             (int)workspace.len, workspace.data);
    state->workspace = workspace.len > 0 ? span_dup(workspace) : NULL;
    state->left = doc_flag(census->locks, lock) ? mem_strdup(LOCKED_ADVICE) : NULL;
    state->handle = mem_strdup(key);
}

static enum status bucket_states(void *self, struct source_states *states, struct error *err)
{
    struct bucket *bucket = self;
    SCOPED(census) census = {.bucket = bucket, .seen = json_object(), .locks = json_object()};
    const char *stem = buf_text(&bucket->stem);
    enum status status = each_object(bucket, stem, count_object, &census, err);

    if (status == ST_OK && !span_starts_with(span_of(bucket->workspaces), stem)) {
        status = each_object(bucket, bucket->workspaces, count_object, &census, err);
    }
    census.is_state = mem_alloc(census.objects.count + 1);
    if (status == ST_OK) {
        status = parallel_for(census.objects.count, sniff, &census, err);
    }
    for (size_t i = 0; status == ST_OK && i < census.objects.count; i++) {
        if (census.is_state[i]) {
            add_state(&census, census.objects.items[i].key, states);
        }
    }
    return status;
}

struct history {
    const char *key;
    struct bucket_objects objects; /* Newest first. */
    bool locked;
};

static void collect_version(void *self, struct bucket_object *object)
{
    struct history *history = self;
    struct span stem = span_of(object->key);

    if (text_equals(object->key, history->key)) {
        bucket_objects_take(&history->objects, object);
    } else if (cut_suffix(&stem, LOCK_SUFFIX) && span_equals(stem, span_of(history->key))) {
        history->locked = history->locked || (object->latest && object->tag != NULL);
    }
}

static enum status bucket_end(void *self, struct source_visit *visit, struct error *err)
{
    struct history *history = visit->own;

    (void)self;
    (void)err;
    bucket_objects_release(&history->objects);
    free(history);
    return ST_OK;
}

/* Lists anew, since a client may have started while other states were being brought. */
static enum status bucket_begin(void *self, struct source_visit *visit, struct error *err)
{
    struct history *history = mem_alloc(sizeof(*history));

    history->key = visit->state->handle;
    visit->own = history;
    enum status status = each_object(self, history->key, collect_version, history, err);
    bucket_objects_order(&history->objects);
    if (status == ST_OK && history->locked) {
        status = error_set(err, ST_LOCKED, LOCKED_ADVICE);
    } else if (status == ST_OK &&
               (history->objects.count == 0 || !history->objects.items->latest)) {
        status =
            error_set(err, ST_FAILED, "the bucket lists no current version of it; run this again");
    }
    if (status != ST_OK) {
        bucket_end(self, visit, err);
    }
    return status;
}

/* Without versioning, one version takes the place of the last under the same name. */
static char *version_id(const struct bucket_object *object)
{
    return object->version != NULL ? mem_strdup(object->version)
                                   : mem_printf("%s %s", units_time(object->time_ms).text,
                                                object->tag != NULL ? object->tag : "deleted");
}

static enum status bucket_versions(void *self, struct source_visit *visit,
                                   struct source_versions *versions, struct error *err)
{
    const struct history *history = visit->own;

    (void)self;
    (void)err;
    for (size_t i = history->objects.count; i > 0; i--) {
        const struct bucket_object *object = &history->objects.items[i - 1];
        struct source_version *version = source_versions_add(versions);

        version->id = version_id(object);
        version->time_ms = object->time_ms;
        version->deleted = object->tag == NULL;
        version->handle = mem_printf("%zu", i - 1);
    }
    source_versions_drop_repeats(versions);
    versions->ordered = true;
    return ST_OK;
}

static enum status bucket_read(void *self, struct source_visit *visit,
                               const struct source_version *version, source_sink *sink,
                               void *sink_self, struct error *err)
{
    const struct history *history = visit->own;
    const struct bucket_object *object =
        &history->objects.items[strtoul(version->handle, NULL, 10)];
    SCOPED(s3_reply) reply = {0};
    enum status status = get_object(self, object, NULL, &reply, err);

    if (s3_reply_is(&reply, 404, "NoSuchVersion") || s3_reply_is(&reply, 404, "NoSuchKey")) {
        return error_set(err, ST_ABSENT, "the bucket no longer has this version");
    }
    if (status == ST_OK && object->version == NULL &&
        !text_equals(http_answer_header(&reply.http, "ETag"), object->tag)) {
        return error_set(err, ST_FAILED, "it changed while it was being brought; run this again");
    }
    return status == ST_OK ? sink(sink_self, buf_span(&reply.http.body), err) : status;
}

const struct source_driver source_bucket = {
    .claims = bucket_claims,
    .open = bucket_open,
    .close = bucket_close,
    .states = bucket_states,
    .begin = bucket_begin,
    .versions = bucket_versions,
    .read = bucket_read,
    .end = bucket_end,
};
