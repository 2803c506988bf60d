#include "tests/support/site_cloud_state.h"

#include "base/digest.h"
#include "base/text.h"

unsigned app_action(struct site *site, const char *action)
{
    SCOPED_FREE char *target = mem_printf(APP_WORKSPACE "/actions/%s", action);

    return site_call(site, "POST", target, NULL);
}

char *app_upload(struct span state, bool force)
{
    SCOPED(digest) digest = {0};
    SCOPED(buf) encoded = {0};
    unsigned char md5[MD5_SIZE];
    char hex[2 * MD5_SIZE + 1];

    digest_init(&digest, DIGEST_MD5);
    digest_add(&digest, state);
    digest_finish(&digest, md5);
    text_from_bytes_hex(hex, md5, sizeof(md5));
    text_add_base64(&encoded, state);
    return mem_printf(
        "{\"data\":{\"type\":\"state-versions\",\"attributes\":{\"force\":%s,"
        "\"json-state\":\"" APP_PLAINTEXT "\",\"json-state-outputs\":\"" APP_PLAINTEXT
        "\",\"lineage\":\"claimed\",\"md5\":\"%s\",\"serial\":999,\"state\":\"%s\"}}}",
        force ? "true" : "false", hex, buf_text(&encoded));
}

static unsigned post(struct site *site, struct site_text state, bool force)
{
    SCOPED_FREE char *body = app_upload(span_of(state.text), force);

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
