#include "tests/support/site_login.h"

#include "tests/support/unit.h"

struct site_text site_login_approve(struct site *site, struct site_text cookie)
{
    struct site_text code;

    assert_int_equal(site_browse(site, cookie.text, "POST", "/v1/authorize?" LOGIN_QUERY, NULL),
                     200);
    assert_int_equal(
        sscanf(site_member(site, "redirect").text, LOGIN_REDIRECT "?code=%200[^&]", code.text), 1);
    return code;
}

unsigned site_login_trade(struct site *site, const char *first, const char *code)
{
    SCOPED_FREE char *form = mem_printf("%s&%s%s", first, LOGIN_FORM, code);

    return site_browse(site, "", "POST", "/oauth/token", form);
}

struct site_text site_login(struct site *site, struct site_text cookie)
{
    assert_int_equal(site_login_trade(site, "", site_login_approve(site, cookie).text), 200);
    return site_member(site, "access_token");
}
