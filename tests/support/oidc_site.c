#include "tests/support/oidc_site.h"

#include "base/file.h"
#include "tests/support/unit.h"

enum status oidc_site_load(struct oidc_site *fx, const char *text)
{
    SCOPED_FREE char *path = site_path(fx->site, "test.ini");

    oidc_free(fx->oidc);
    fx->oidc = NULL;
    settings_release(&fx->settings);
    settings_init(&fx->settings);
    assert_int_equal(file_replace(path, fx->site->folder, span_of(text), &fx->err), ST_OK);
    assert_int_equal(
        settings_set(&fx->settings, setting_find("config"), SOURCE_FLAG, path, &fx->err), ST_OK);
    if (settings_load(&fx->settings, 0, &fx->err) != ST_OK ||
        oidc_new(&fx->settings, &fx->site->time.clock, &fx->oidc, &fx->err) != ST_OK) {
        return ST_INVALID;
    }
    fx->site->jwt = oidc_verifier(fx->oidc);
    site_restart(fx->site);
    return ST_OK;
}

enum status oidc_site_configure(struct oidc_site *fx, const char *rest)
{
    SCOPED_FREE char *text = mem_printf("[issuer ci]\nurl = %s\naudience = " ISSUER_AUDIENCE "\n%s",
                                        fx->issuer->url, rest);

    return oidc_site_load(fx, text);
}

void oidc_site_sign_as(struct oidc_site *fx, enum issuer_key key, const char *algorithm,
                       const char *header, const char *changes)
{
    json_auto_t *claims = issuer_claims(fx->issuer, fx->site->time.now_ms);
    json_auto_t *changed = doc_parse(span_of(changes));
    const char *name = NULL;
    json_t *value = NULL;

    assert_non_null(changed);
    json_object_foreach (changed, name, value) {
        json_object_set(claims, name, value);
        if (json_is_null(value)) {
            json_object_del(claims, name);
        }
    }
    free(fx->jwt);
    fx->site->token = fx->jwt = issuer_sign(key, algorithm, header, claims);
}

void oidc_site_sign(struct oidc_site *fx, const char *changes)
{
    oidc_site_sign_as(fx, ISSUER_P256, "ES256", OIDC_HEADER, changes);
}

unsigned oidc_site_whoami(struct oidc_site *fx)
{
    issuer_take_turn(fx->issuer);
    unsigned status = site_call(fx->site, "GET", "/v1/whoami", NULL);
    issuer_take_turn(fx->issuer);
    return status;
}

void assert_turned_away(struct oidc_site *fx, unsigned status, const char *reason)
{
    unsigned got = oidc_site_whoami(fx);
    const char *body = buf_text(&fx->site->answer.body);

    assert_contains(body, reason);
    assert_int_equal(got, status);
    assert_null(strstr(body, "eyJ"));
}

int oidc_site_setup(void **state)
{
    struct oidc_site *fx = mem_alloc(sizeof(*fx));

    site_setup(state);
    fx->site = *state;
    *state = fx;
    fx->issuer = issuer_start();
    issuer_publish(fx->issuer, ISSUER_P256, "one");
    assert_int_equal(oidc_site_configure(fx, APP_RULE), ST_OK);
    oidc_site_sign(fx, "{}");
    return 0;
}

int oidc_site_teardown(void **state)
{
    struct oidc_site *fx = *state;

    *state = fx->site;
    site_teardown(state);
    oidc_free(fx->oidc);
    settings_release(&fx->settings);
    issuer_stop(fx->issuer);
    free(fx->jwt);
    free(fx);
    return 0;
}
