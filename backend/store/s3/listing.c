#include "backend/store/s3/listing.h"

#include "base/text.h"

bool s3_listing_add_key(struct buf *out, const struct xml *listing, const char *text)
{
    if (text == NULL) {
        return false;
    }
    if (!text_equals(xml_text(listing, "EncodingType"), "url")) {
        buf_add_text(out, text);
        return true;
    }
    /* A space comes as '+' or as %20, and a plus always as %2B. */
    return text_add_form_decoded(out, span_of(text));
}

static bool add_keys(struct strings *keys, const struct xml *root, const char *group,
                     const char *member)
{
    for (const struct xml *item = xml_child(root, group); item; item = xml_next(root, item)) {
        SCOPED(buf) key = {0};

        if (!s3_listing_add_key(&key, root, xml_text(item, member))) {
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
