#include "tests/support/site_token.h"

#include "tests/support/unit.h"

unsigned site_call_as(struct site *site, const char *token, const char *method, const char *target,
                      const char *body)
{
    const char *usual = site->token;

    site->token = token;
    unsigned status = site_call(site, method, target, body);
    site->token = usual;
    return status;
}

struct site_text site_token_new(struct site *site, const char *name, const char *grant,
                                const char *lifetime)
{
    json_auto_t *request =
        json_pack("{ss s[s] ss?}", "name", name, "grants", grant, "expires_in", lifetime);
    SCOPED(buf) body = {0};

    doc_dump(request, &body);
    assert_int_equal(site_call_as(site, SITE_TOKEN, "POST", "/v1/tokens", body.data), 200);
    return site_member(site, "secret");
}

void site_token_revoke(struct site *site, const char *name)
{
    SCOPED_FREE char *target = mem_printf("/v1/tokens/%s", name);

    assert_int_equal(site_call_as(site, SITE_TOKEN, "DELETE", target, NULL), 200);
}

unsigned site_lock_for_plan(struct site *site, const char *method, const char *target,
                            const char *id)
{
    SCOPED_FREE char *body =
        mem_printf("{\"ID\":\"%s\",\"Operation\":\"OperationTypePlan\",\"Who\":\"me@here\"}", id);

    return site_call(site, method, target, body);
}
