#include "backend/store/s3/reply.h"

#include <curl/curl.h>
#include <string.h>

#include "backend/store/aws/xml.h"
#include "base/text.h"
#include "base/units.h"

enum trouble {
    TROUBLE_OTHER,
    TROUBLE_PASSING,
    TROUBLE_EXPIRED,
    TROUBLE_KEYS,
    TROUBLE_DENIED,
    TROUBLE_SKEW,
    TROUBLE_REGION,
    TROUBLE_NO_BUCKET,
    TROUBLE_NO_CONDITIONS,
    TROUBLE_ARCHIVED,
    TROUBLE_FULL,
    TROUBLE_KMS,
    TROUBLE_NOT_S3,
};

static const struct {
    const char *code;
    enum trouble trouble;
} known_codes[] = {
    {"BadDigest", TROUBLE_PASSING},
    {"IncompleteBody", TROUBLE_PASSING},
    {"KMS.ThrottlingException", TROUBLE_PASSING},
    {"RequestTimeout", TROUBLE_PASSING},
    {"SlowDown", TROUBLE_PASSING},
    {"ThrottlingException", TROUBLE_PASSING},
    {"XAmzContentSHA256Mismatch", TROUBLE_PASSING},
    {"ExpiredToken", TROUBLE_EXPIRED},
    {"TokenRefreshRequired", TROUBLE_EXPIRED},
    {"InvalidAccessKeyId", TROUBLE_KEYS},
    {"InvalidToken", TROUBLE_KEYS},
    {"InvalidTokenId", TROUBLE_KEYS},
    {"SignatureDoesNotMatch", TROUBLE_KEYS},
    {"RequestTimeTooSkewed", TROUBLE_SKEW},
    {"AuthorizationHeaderMalformed", TROUBLE_REGION},
    {"IllegalLocationConstraintException", TROUBLE_REGION},
    {"InvalidRegion", TROUBLE_REGION},
    {"NoSuchBucket", TROUBLE_NO_BUCKET},
    {"InvalidObjectState", TROUBLE_ARCHIVED},
    {"QuotaExceeded", TROUBLE_FULL},
    {"XMinioAdminBucketQuotaExceeded", TROUBLE_FULL},
    {"XMinioStorageFull", TROUBLE_FULL},
};

void s3_reply_release(struct s3_reply *reply)
{
    http_answer_release(&reply->http);
    *reply = (struct s3_reply){0};
}

bool s3_reply_is(const struct s3_reply *reply, unsigned status, const char *code)
{
    return reply->http.status == status && strcmp(reply->code, code) == 0;
}

static enum trouble trouble_of_code(const char *code)
{
    for (size_t i = 0; i < COUNT_OF(known_codes); i++) {
        if (strcmp(code, known_codes[i].code) == 0) {
            return known_codes[i].trouble;
        }
    }
    return span_starts_with(span_of(code), "KMS.") ? TROUBLE_KMS : TROUBLE_OTHER;
}

bool s3_reply_blames_keys(const struct s3_reply *reply)
{
    enum trouble trouble = trouble_of_code(reply->code);

    return trouble == TROUBLE_EXPIRED || trouble == TROUBLE_KEYS;
}

static enum trouble trouble_of(const struct s3_reply *reply, const struct s3_asker *asker)
{
    unsigned status = reply->http.status;
    enum trouble by_code = trouble_of_code(reply->code);

    if (by_code != TROUBLE_OTHER) {
        return by_code;
    }
    if (status == 501) {
        return asker->conditional ? TROUBLE_NO_CONDITIONS : TROUBLE_OTHER;
    }
    if (status >= 500 || status == 408 || status == 409 || status == 429) {
        return TROUBLE_PASSING;
    }
    if (status / 100 == 3) {
        return TROUBLE_REGION;
    }
    /* Not every server has a code for it. */
    if ((status == 400 || status == 403) && llabs(reply->skew_ms) > S3_SKEW_MAX_MS) {
        return TROUBLE_SKEW;
    }
    if (status == 401 || status == 403) {
        return TROUBLE_DENIED;
    }
    return reply->code[0] == '\0' ? TROUBLE_NOT_S3 : TROUBLE_OTHER;
}

void s3_reply_add_skew(const struct s3_reply *reply, struct buf *out)
{
    buf_printf(out, "%s %s", units_duration(llabs(reply->skew_ms) / 1000 * 1000).text,
               reply->skew_ms > 0 ? "ahead of" : "behind");
}

static void advise_on_region(const struct s3_reply *reply, const struct s3_asker *asker,
                             const struct xml *error, struct buf *out)
{
    const char *region = http_answer_header(&reply->http, "x-amz-bucket-region");

    if (region == NULL) {
        region = xml_text(error, "Region");
    }
    if (span_of(region).len == 0 || text_equals(region, asker->region)) {
        buf_printf(out,
                   "the bucket is not served at this address for region %s, and redirects are not "
                   "followed; check AWS_REGION and AWS_ENDPOINT_URL",
                   asker->region);
        return;
    }
    buf_printf(out, "the bucket is not in %s; set AWS_REGION=", asker->region);
    aws_keys_add_redacted(out, asker->keys, region);
}

static void advise(enum trouble trouble, const struct s3_reply *reply, const struct s3_asker *asker,
                   const struct xml *error, struct buf *out)
{
    static const char *const fixed[] = {
        [TROUBLE_OTHER] = "check the store's settings and its log",
        [TROUBLE_PASSING] = "this usually passes; if it does not, check the store's health",
        [TROUBLE_NO_BUCKET] = "the bucket does not exist; check its name and AWS_ENDPOINT_URL, or "
                              "create it",
        [TROUBLE_NO_CONDITIONS] = "this store rejects conditional writes, which keep writers from "
                                  "overwriting each other, or the encryption that was asked for; "
                                  "see docs/stores.md for stores that work",
        [TROUBLE_ARCHIVED] = "the object was archived; restore it, and remove the rule that "
                             "archives it",
        [TROUBLE_FULL] = "the store is full; add space or raise the bucket's quota",
        [TROUBLE_KMS] = "check that the KMS key exists, is enabled, and may be used by us",
        [TROUBLE_NOT_S3] = "that is not an S3 error; check AWS_ENDPOINT_URL and any proxy between",
    };

    switch (trouble) {
    case TROUBLE_EXPIRED:
        buf_printf(out, "the credentials from %s have expired; renew them", asker->keys_origin);
        break;
    case TROUBLE_KEYS:
        buf_printf(out,
                   "it does not accept the credentials from %s; check that they are current, "
                   "whole, and meant for this store",
                   asker->keys_origin);
        break;
    case TROUBLE_DENIED:
        buf_printf(out, "access is denied to the credentials from %s; allow them %s",
                   asker->keys_origin, asker->permission);
        break;
    case TROUBLE_SKEW:
        buf_add_text(out, "this machine's clock is ");
        if (reply->has_date) {
            s3_reply_add_skew(reply, out);
        } else {
            buf_add_text(out, "too far from");
        }
        buf_add_text(out, " the store's; set both by NTP");
        break;
    case TROUBLE_REGION:
        advise_on_region(reply, asker, error, out);
        break;
    default:
        buf_add_text(out, fixed[trouble]);
    }
}

enum status s3_reply_judge(struct s3_reply *reply, const struct s3_asker *asker, struct error *err)
{
    const char *date = http_answer_header(&reply->http, "Date");
    int64_t date_s = date == NULL ? -1 : curl_getdate(date, NULL);
    SCOPED(xml) error = {0};
    SCOPED(buf) said = {0};

    reply->has_date = date_s >= 0 && date_s < INT64_MAX / 2000;
    reply->skew_ms = reply->has_date ? asker->now_ms - date_s * 1000 : 0;
    if (reply->http.status / 100 == 2) {
        return ST_OK;
    }
    /* Other members of the error quote the request, with its key id and session token. */
    xml_parse(buf_span(&reply->http.body), "Error", &error);
    text_copy(reply->code, sizeof(reply->code), xml_text(&error, "Code"));
    const char *message = xml_text(&error, "Message");
    if (reply->code[0] != '\0') {
        buf_add_char(&said, ' ');
        aws_keys_add_redacted(&said, asker->keys, reply->code);
    }
    if (span_of(message).len > 0) {
        buf_add_text(&said, " (");
        aws_keys_add_redacted(&said, asker->keys, message);
        buf_add_char(&said, ')');
    }
    enum trouble trouble = trouble_of(reply, asker);
    buf_add_text(&said, ": ");
    advise(trouble, reply, asker, &error, &said);
    bool may_pass = trouble == TROUBLE_PASSING || trouble == TROUBLE_EXPIRED ||
                    (trouble == TROUBLE_FULL && reply->http.status >= 500);
    return error_set(err, may_pass ? ST_UNAVAILABLE : ST_FAILED, "S3 answered %u%s",
                     reply->http.status, buf_text(&said));
}
