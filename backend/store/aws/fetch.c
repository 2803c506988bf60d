#include "backend/store/aws/fetch.h"

#include <assert.h>
#include <string.h>

#include "backend/store/aws/sigv4.h"
#include "backend/store/aws/xml.h"
#include "base/doc.h"
#include "base/http_client.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"

enum {
    REPLY_MAX_BYTES = 256 << 10,
    TOKEN_MAX_BYTES = 64 << 10,
    LOCAL_CONNECT_TIMEOUT_MS = 1000,
    LOCAL_SILENCE_TIMEOUT_MS = 3000,
    STS_SILENCE_TIMEOUT_MS = 10000,
};

struct fetch {
    const struct aws_source *source;
    struct http_client *http;
    struct strings headers;
    struct http_answer answer;
};

static void fetch_release(struct fetch *fetch)
{
    http_client_free(fetch->http);
    strings_release(&fetch->headers);
    http_answer_release(&fetch->answer);
}

/* ST_OK for a 200 alone. */
static enum status call_service(struct fetch *fetch, const char *method, const char *path,
                                struct span body, struct error *err)
{
    SCOPED_FREE char *url = mem_printf("%s%s", fetch->source->url, path);
    struct http_call call = {method, url, &fetch->headers, body, .reply_limit = REPLY_MAX_BYTES};
    enum status status = http_client_call(fetch->http, &call, &fetch->answer, err);
    unsigned code = fetch->answer.status;

    if (status != ST_OK || code == 200) {
        return status;
    }
    return error_set(err, http_status_is_transient(code) ? ST_UNAVAILABLE : ST_FAILED,
                     "the service answered %u", code);
}

static enum status read_token(const struct aws_source *source, struct buf *token, struct error *err)
{
    if (source->token_file == NULL) {
        buf_add_text(token, source->token);
    } else if (text_file_read(source->token_file, TOKEN_MAX_BYTES, token, err) != ST_OK) {
        return error_wrap(err, ST_FAILED, "read the token file");
    }
    SCOPED(buf) trimmed = {0};
    buf_add(&trimmed, span_trim(buf_span(token)));
    buf_move(token, &trimmed);
    return ST_OK;
}

static enum status set_temporary(struct aws_keys *keys, const char *id, const char *secret,
                                 const char *token, const char *expiration, struct error *err)
{
    int64_t expires_ms = 0;

    if ((expiration != NULL && !units_parse_time(expiration, &expires_ms)) ||
        !aws_keys_set(keys, id, secret, token, expires_ms)) {
        return error_set(err, ST_FAILED, "the reply holds no usable credentials");
    }
    return ST_OK;
}

static enum status take_json(const struct fetch *fetch, struct aws_keys *keys, struct error *err)
{
    json_t *doc = doc_parse(buf_span(&fetch->answer.body));
    enum status status = set_temporary(
        keys, doc_text(doc, "AccessKeyId", NULL), doc_text(doc, "SecretAccessKey", NULL),
        doc_text(doc, "Token", NULL), doc_text(doc, "Expiration", NULL), err);

    json_decref(doc);
    return status;
}

static enum status explain_sts(const struct fetch *fetch, struct buf *token, enum status status,
                               struct error *err)
{
    static const char transient[] =
        "IDPCommunicationError,InvalidIdentityToken,ExpiredTokenException,Throttling";
    SCOPED(xml) reply = {0};
    SCOPED(buf) said = {0};

    xml_parse(buf_span(&fetch->answer.body), "ErrorResponse", &reply);
    const char *code = xml_text(xml_child(&reply, "Error"), "Code");
    if (code == NULL) {
        return status;
    }
    aws_keys_add_redacted(&said, &(struct aws_keys){.token = token->data}, code);
    error_append(err, " %s", buf_text(&said));
    return text_list_has(transient, code) ? ST_UNAVAILABLE : status;
}

static enum status from_sts(struct fetch *fetch, struct aws_keys *keys, struct error *err)
{
    SCOPED(buf) token = {0};
    SCOPED(buf) form = {0};
    SCOPED(xml) reply = {0};
    enum status status = read_token(fetch->source, &token, err);

    if (status != ST_OK) {
        return status;
    }
    const struct sigv4_parameter fields[] = {
        {"Action", "AssumeRoleWithWebIdentity"}, {"Version", "2011-06-15"},
        {"RoleArn", fetch->source->role},        {"RoleSessionName", fetch->source->session_name},
        {"WebIdentityToken", buf_text(&token)},
    };
    sigv4_add_query(&form, fields, COUNT_OF(fields));
    http_headers_add(&fetch->headers, "Content-Type", "application/x-www-form-urlencoded");
    status = call_service(fetch, "POST", "/", buf_span(&form), err);
    if (status != ST_OK) {
        return explain_sts(fetch, &token, status, err);
    }
    xml_parse(buf_span(&fetch->answer.body), "AssumeRoleWithWebIdentityResponse", &reply);
    const struct xml *found =
        xml_child(xml_child(&reply, "AssumeRoleWithWebIdentityResult"), "Credentials");
    return set_temporary(keys, xml_text(found, "AccessKeyId"), xml_text(found, "SecretAccessKey"),
                         xml_text(found, "SessionToken"), xml_text(found, "Expiration"), err);
}

static enum status from_container(struct fetch *fetch, struct aws_keys *keys, struct error *err)
{
    SCOPED(buf) token = {0};
    enum status status = read_token(fetch->source, &token, err);

    if (status == ST_OK) {
        http_headers_add(&fetch->headers, "Authorization", token.len > 0 ? token.data : NULL);
        status = call_service(fetch, "GET", "", SPAN(""), err);
    }
    return status == ST_OK ? take_json(fetch, keys, err) : status;
}

static enum status from_instance(struct fetch *fetch, struct aws_keys *keys, struct error *err)
{
    SCOPED(buf) path = {0};

    http_headers_add(&fetch->headers, "X-aws-ec2-metadata-token-ttl-seconds", "60");
    enum status status = call_service(fetch, "PUT", "/latest/api/token", SPAN(""), err);
    if (status != ST_OK) {
        return status;
    }
    strings_release(&fetch->headers);
    http_headers_add(&fetch->headers, "X-aws-ec2-metadata-token", buf_text(&fetch->answer.body));
    buf_add_text(&path, "/latest/meta-data/iam/security-credentials/");
    status = call_service(fetch, "GET", buf_text(&path), SPAN(""), err);
    if (status != ST_OK) {
        return status;
    }
    const char *role = buf_text(&fetch->answer.body);
    text_add_url_encoded(&path, (struct span){role, strcspn(role, "\r\n")}, "+=,@");
    status = call_service(fetch, "GET", buf_text(&path), SPAN(""), err);
    return status == ST_OK ? take_json(fetch, keys, err) : status;
}

static enum status from_profile(const struct aws_config *config, struct aws_keys *keys,
                                struct error *err)
{
    SCOPED(aws_profile) profile = {0};

    if (aws_config_read_profile(config, &profile, err) != ST_OK) {
        return ST_FAILED;
    }
    if (!aws_keys_set(keys, aws_profile_get(&profile, "aws_access_key_id"),
                      aws_profile_get(&profile, "aws_secret_access_key"),
                      aws_profile_get(&profile, "aws_session_token"), 0)) {
        return error_set(err, ST_FAILED,
                         "give \"%s\" both aws_access_key_id and aws_secret_access_key",
                         config->profile_name);
    }
    return ST_OK;
}

static enum status from_service(const struct aws_source *source, const struct aws_config *config,
                                struct aws_keys *keys, struct error *err)
{
    static const struct {
        enum status (*fetch)(struct fetch *fetch, struct aws_keys *keys, struct error *err);
        const char *advice;
    } services[] = {
        [AWS_SOURCE_WEB_IDENTITY] = {from_sts, "check the token, the role and its trust policy"},
        [AWS_SOURCE_CONTAINER] = {from_container, "check the role of the task or pod"},
        [AWS_SOURCE_INSTANCE] = {from_instance,
                                 "on EC2, attach a role, and allow two metadata hops for a "
                                 "container; elsewhere, set AWS_ACCESS_KEY_ID and "
                                 "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"},
    };
    enum status (*obtain)(struct fetch *, struct aws_keys *, struct error *) =
        services[source->kind].fetch;
    assert(obtain != NULL);
    bool local = source->kind != AWS_SOURCE_WEB_IDENTITY;
    struct http_client_options options = {
        .ca_file = config->ca_file,
        .connect_timeout_ms = local ? LOCAL_CONNECT_TIMEOUT_MS : 0,
        .silence_timeout_ms = local ? LOCAL_SILENCE_TIMEOUT_MS : STS_SILENCE_TIMEOUT_MS,
        .no_proxy = local,
    };
    SCOPED(fetch) fetch = {.source = source, .http = http_client_new(&options)};
    enum status status = obtain(&fetch, keys, err);

    if (status != ST_OK) {
        error_append(err, "; %s", services[source->kind].advice);
    }
    return status;
}

enum status aws_fetch(const struct aws_source *source, const struct aws_config *config,
                      struct aws_keys *keys, struct error *err)
{
    enum status status = ST_OK;

    if (source->kind == AWS_SOURCE_VARIABLES) {
        aws_keys_set(keys, source->keys.id, source->keys.secret, source->keys.token, 0);
    } else if (source->kind == AWS_SOURCE_PROFILE) {
        status = from_profile(config, keys, err);
    } else {
        status = from_service(source, config, keys, err);
    }
    return status == ST_OK
               ? ST_OK
               : error_wrap(err, status, "get credentials from %s", aws_source_name(source));
}
