#include "tests/support/site_browser.h"

#include "tests/support/site_token.h"
#include "tests/support/unit.h"

unsigned site_browse(struct site *site, const char *headers, const char *method, const char *target,
                     const char *body)
{
    for (; headers[0] != '\0'; headers += strcspn(headers, "\n") + 1) {
        strings_add(&site->headers, (struct span){headers, strcspn(headers, "\n")});
    }
    unsigned status = site_call_as(site, NULL, method, target, body);
    strings_release(&site->headers);
    return status;
}

struct site_text site_cookie(const struct site *site)
{
    const char *set = http_answer_header(&site->answer, "Set-Cookie");
    struct site_text headers;

    assert_non_null(set);
    snprintf(headers.text, sizeof(headers.text), PAGE "Cookie: theme=dark; %.*s; lang=en\n",
             (int)strcspn(set, ";"), set);
    return headers;
}

struct site_text site_sign_in(struct site *site, const char *token)
{
    SCOPED_FREE char *body = mem_printf("{\"token\":\"%s\"}", token);

    assert_int_equal(site_browse(site, PAGE, "POST", "/v1/session", body), 200);
    return site_cookie(site);
}
