#include "tests/support/site_cloud_state.h"

#include "base/digest.h"
#include "base/text.h"

unsigned app_action(struct site *site, const char *action)
{
    SCOPED_FREE char *target = mem_printf(APP_WORKSPACE "/actions/%s", action);

    return site_call(site, "POST", target, NULL);
}

char *app_upload(struct span state, struct span rendering, bool force)
{
    SCOPED(digest) digest = {0};
    struct buf body = {0};
    unsigned char md5[MD5_SIZE];
    char hex[2 * MD5_SIZE + 1];

    digest_init(&digest, DIGEST_MD5);
    digest_add(&digest, state);
    digest_finish(&digest, md5);
    text_from_bytes_hex(hex, md5, sizeof(md5));
    buf_printf(
        &body,
        "{\"data\":{\"type\":\"state-versions\",\"attributes\":{\"force\":%s,\"json-state\":\"",
        force ? "true" : "false");
    text_add_base64(&body, rendering);
    buf_printf(&body, "\",\"lineage\":\"claimed\",\"md5\":\"%s\",\"serial\":999,\"state\":\"", hex);
    text_add_base64(&body, state);
    buf_add_text(&body, "\"}}}");
    return buf_detach(&body);
}

static unsigned post(struct site *site, struct site_text state, bool force)
{
    SCOPED_FREE char *body = app_upload(span_of(state.text), SPAN("{}"), force);

    return site_call(site, "POST", APP_WORKSPACE "/state-versions", body);
}

unsigned app_write(struct site *site, int64_t serial, const char *lineage, const char *mark)
{
    return post(site, site_state(serial, lineage, mark), false);
}

unsigned app_force(struct site *site, int64_t serial, const char *lineage, const char *mark)
{
    return post(site, site_state(serial, lineage, mark), true);
}

unsigned app_read(struct site *site)
{
    unsigned status = site_call(site, "GET", APP_WORKSPACE "/current-state-version", NULL);
    struct site_text url = site_member(site, "data.attributes.hosted-state-download-url");

    return status == 200 ? site_call(site, "GET", url.text, NULL) : status;
}
