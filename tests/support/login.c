#include "tests/support/login.h"

#include "base/digest.h"
#include "base/http_client.h"
#include "base/random.h"
#include "base/text.h"

static bool has(const char *form, const char *name, const char *value)
{
    SCOPED_FREE char *found = mock_parameter(form, name);

    return text_equals(found, value);
}

static void authorize(struct login *login, const char *query, struct mock_reply *reply)
{
    SCOPED_FREE char *back = mock_parameter(query, "redirect_uri");
    SCOPED_FREE char *state = mock_parameter(query, "state");
    char code[RANDOM_ID_SIZE];

    if (back == NULL || state == NULL || !has(query, "response_type", "code") ||
        !has(query, "client_id", LOGIN_CLIENT) || !has(query, "code_challenge_method", "S256")) {
        mock_reply_set(reply, 400, "invalid_request");
        return;
    }
    random_id(code);
    doc_set_text(login->requests, code, query);
    SCOPED_FREE char *location = mem_printf("%s?code=%s&state=%s", back, code, state);
    http_headers_add(&reply->headers, "Location", location);
    reply->status = 302;
}

static bool is_client(const struct login *login, const struct mock_request *request)
{
    const char *form = buf_text(&request->body);
    SCOPED(buf) basic = {0};

    if (login->client_secret == NULL) {
        return has(form, "client_id", LOGIN_CLIENT);
    }
    if (json_object_get(login->issuer->discovery, "token_endpoint_auth_methods_supported")) {
        return has(form, "client_id", LOGIN_CLIENT) &&
               has(form, "client_secret", login->client_secret);
    }
    SCOPED_FREE char *pair = mem_printf(LOGIN_CLIENT ":%s", login->client_secret);
    buf_add_text(&basic, "Basic ");
    text_add_base64(&basic, span_of(pair));
    return text_equals(http_headers_find(&request->headers, "Authorization"), basic.data);
}

static void redeem(struct login *login, const struct mock_request *request,
                   struct mock_reply *reply)
{
    const char *form = buf_text(&request->body);
    SCOPED_FREE char *code = mock_parameter(form, "code");
    SCOPED_FREE char *verifier = mock_parameter(form, "code_verifier");
    SCOPED_FREE char *back = mock_parameter(form, "redirect_uri");
    SCOPED_FREE char *query = mem_strdup(doc_text(login->requests, code ? code : "", ""));
    SCOPED_FREE char *nonce = mock_parameter(query, "nonce");
    struct sha256 digest = sha256_of(span_of(verifier));
    SCOPED(buf) challenge = {0};

    text_add_base64url(&challenge, sha256_span(&digest));
    if (!is_client(login, request) || !has(form, "grant_type", "authorization_code") ||
        !has(query, "code_challenge", challenge.data) || !has(query, "redirect_uri", back)) {
        mock_reply_set(reply, 400,
                       "{\"error\":\"invalid_grant\",\"error_description\":\"Not ours\"}");
        return;
    }
    json_object_del(login->requests, code);

    json_auto_t *claims = issuer_claims(login->issuer, clock_wall_ms(login->clock));
    doc_set_text(claims, "aud", LOGIN_CLIENT);
    doc_set_text(claims, "nonce", nonce);
    json_object_update(claims, login->claims);
    SCOPED_FREE char *jwt =
        issuer_sign(login->key, "ES256", "{\"alg\":\"ES256\",\"kid\":\"one\"}", claims);
    buf_printf(&reply->body,
               "{\"token_type\":\"Bearer\",\"access_token\":\"opaque\",\"id_token\":\"%s\"}", jwt);
}

static void tell_user_info(const struct login *login, const struct mock_request *request,
                           struct mock_reply *reply)
{
    bool answers =
        login->user_info != NULL &&
        text_equals(http_headers_find(&request->headers, "Authorization"), "Bearer opaque");

    mock_reply_set(reply, answers ? 200 : 500, answers ? login->user_info : "");
}

static void answer(void *login, const struct mock_request *request, struct mock_reply *reply)
{
    if (text_equals(request->path, "/authorize")) {
        authorize(login, request->query, reply);
    } else if (text_equals(request->path, "/token")) {
        redeem(login, request, reply);
    } else if (text_equals(request->path, "/userinfo")) {
        tell_user_info(login, request, reply);
    } else {
        reply->status = 404;
    }
}

struct login *login_start(const struct clock *clock)
{
    struct login *login = mem_alloc(sizeof(*login));
    struct issuer *issuer = issuer_start();

    *login = (struct login){
        .issuer = issuer,
        .clock = clock,
        .claims = json_pack("{ss s[ss]}", "sub", "ada", "groups", "staff", "platform"),
        .key = ISSUER_P256,
        .requests = json_object(),
    };
    issuer_publish(issuer, login->key, "one");
    json_object_update_new(issuer->discovery,
                           json_pack("{ss+ ss+ ss+}", "authorization_endpoint", issuer->url,
                                     "/authorize", "token_endpoint", issuer->url, "/token",
                                     "userinfo_endpoint", issuer->url, "/userinfo"));
    issuer->other_paths = answer;
    issuer->other_paths_self = login;
    return login;
}

void login_stop(struct login *login)
{
    issuer_stop(login->issuer);
    json_decref(login->claims);
    json_decref(login->requests);
    free(login);
}
