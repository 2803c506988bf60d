#include "backend/store/s3_list.h"

#include <string.h>

#include "base/text.h"

enum {
    /* SeaweedFS counts delete markers against max-keys, so a small page can be falsely empty. */
    KEYS_ASKED_MIN = 100,
    REQUESTS_MAX = 1000,
};

bool s3_list_add_key(struct buf *out, const struct xml *listing, const char *text)
{
    if (text == NULL) {
        return false;
    }
    if (!text_equals(xml_text(listing, "EncodingType"), "url")) {
        buf_add_text(out, text);
        return true;
    }
    /* A space comes as '+' or as %20, and a plus always as %2B. */
    SCOPED_FREE char *spaced = mem_strdup(text);
    for (char *plus = strchr(spaced, '+'); plus != NULL; plus = strchr(plus, '+')) {
        *plus = ' ';
    }
    return text_add_url_decoded(out, span_of(spaced));
}

static bool add_keys(struct strings *keys, const struct xml *root, const char *group,
                     const char *member)
{
    for (const struct xml *item = xml_child(root, group); item; item = xml_next(root, item)) {
        SCOPED(buf) key = {0};

        if (!s3_list_add_key(&key, root, xml_text(item, member))) {
            return false;
        }
        strings_add(keys, buf_span(&key));
    }
    return true;
}

bool s3_listing_parse(struct s3_listing *listing, struct span text)
{
    SCOPED(xml) root = {0};

    if (!xml_parse(text, "ListBucketResult", &root)) {
        return false;
    }
    const char *truncated = xml_text(&root, "IsTruncated");
    const char *token = xml_text(&root, "NextContinuationToken");
    listing->truncated = text_equals(truncated, "true");
    listing->token = span_of(token).len > 0 ? mem_strdup(token) : NULL;
    return (listing->truncated || text_equals(truncated, "false")) &&
           add_keys(&listing->keys, &root, "Contents", "Key") &&
           add_keys(&listing->keys, &root, "CommonPrefixes", "Prefix");
}

void s3_listing_release(struct s3_listing *listing)
{
    strings_release(&listing->keys);
    free(listing->token);
    *listing = (struct s3_listing){0};
}

struct walk {
    const struct store_query *query;
    size_t folder_len;
    char *prefix;
    char *after;
    struct s3_listing last;
    struct strings names;
};

static void walk_release(struct walk *walk)
{
    free(walk->prefix);
    free(walk->after);
    s3_listing_release(&walk->last);
    strings_release(&walk->names);
}

/* Servers repeat the folder that `after` names, and consoles make an object for the folder itself.
 */
static void keep_children(struct walk *walk)
{
    for (size_t i = 0; i < walk->last.keys.count; i++) {
        const char *key = walk->last.keys.items[i];

        if (span_starts_with(span_of(key), walk->prefix) && key[walk->folder_len] != '\0' &&
            (walk->after == NULL || strcmp(key, walk->after) > 0)) {
            strings_add(&walk->names, span_of(key + walk->folder_len));
        }
    }
}

static enum status walk_on(struct walk *walk, struct s3_client *client, struct error *err)
{
    size_t wanted = walk->query->limit < KEYS_ASKED_MIN ? KEYS_ASKED_MIN : walk->query->limit;
    /* One for a repeat of `after`, and one to learn whether there are more. */
    SCOPED_FREE char *max_keys =
        mem_printf("%zu", wanted + 2 < STORE_PAGE_MAX ? wanted + 2 : STORE_PAGE_MAX);
    SCOPED_FREE char *token = mem_strdup(walk->last.token);
    /* MinIO refuses a start that lies outside the prefix. */
    bool starts_inside = span_starts_with(span_of(walk->after), walk->prefix);
    const struct sigv4_parameter query[] = {
        {"list-type", "2"},
        {"delimiter", "/"},
        {"encoding-type", "url"},
        {"max-keys", max_keys},
        {"prefix", walk->prefix},
        {"start-after", token == NULL && starts_inside ? walk->after : NULL},
        {"continuation-token", token},
    };
    struct s3_request request = {"GET", NULL, query, COUNT_OF(query),
                                 .permission = "s3:ListBucket"};
    SCOPED(s3_reply) reply = {0};
    enum status status = s3_client_send(client, &request, &reply, err);

    if (status != ST_OK) {
        return status;
    }
    s3_listing_release(&walk->last);
    if (!s3_listing_parse(&walk->last, buf_span(&reply.http.body))) {
        return error_set(err, ST_UNAVAILABLE,
                         "the reply is not a whole listing; if this lasts, check AWS_ENDPOINT_URL "
                         "and any proxy between");
    }
    if (text_equals(token, walk->last.token)) {
        free(walk->last.token);
        walk->last.token = NULL;
    }
    keep_children(walk);
    return ST_OK;
}

static void fill_page(struct walk *walk, struct store_page *page)
{
    struct strings *names = &walk->names;

    store_page_release(page);
    page->more = walk->last.truncated;
    strings_sort(names);
    for (size_t i = 0; i < names->count; i++) {
        if (i > 0 && strcmp(names->items[i], names->items[i - 1]) == 0) {
            continue;
        }
        if (page->names.count == walk->query->limit) {
            page->more = true;
            break;
        }
        strings_add(&page->names, span_of(names->items[i]));
    }
}

enum status s3_list(struct s3_client *client, const char *root, const struct store_query *query,
                    struct store_page *page, struct error *err)
{
    SCOPED_FREE char *folder =
        mem_printf("%s%s%s", root, query->folder, query->folder[0] != '\0' ? "/" : "");
    SCOPED(walk) walk = {
        .query = query,
        .folder_len = strlen(folder),
        .prefix = mem_printf("%s%s", folder, span_of(query->prefix).data),
        .after = span_of(query->after).len > 0 ? mem_printf("%s%s", folder, query->after) : NULL,
    };
    size_t requests = 0;

    do {
        enum status status = walk_on(&walk, client, err);

        if (status != ST_OK) {
            return status;
        }
    } while (walk.last.truncated && walk.last.token != NULL && walk.names.count < query->limit &&
             ++requests < REQUESTS_MAX);
    if (walk.last.truncated && walk.names.count == 0) {
        return error_set(err, ST_UNAVAILABLE,
                         "the listing says that there is more but does not lead to it; check the "
                         "store's health");
    }
    fill_page(&walk, page);
    return ST_OK;
}
