#include "server/transport.h"

#include "tests/support/unit.h"

static bool stays_on_loopback(bool allow_plain_http, bool no_auth)
{
    SCOPED(settings) settings = {0};
    SCOPED(transport) transport = {0};
    struct error err;

    settings_init(&settings);
    settings.allow_plain_http.on = allow_plain_http;
    settings.no_auth.on = no_auth;
    assert_int_equal(transport_init(&transport, &settings, &err), ST_OK);
    return transport.options.loopback_only;
}

static void plain_http_leaves_loopback_only_if_allowed_and_with_tokens(void **state)
{
    (void)state;
    assert_true(stays_on_loopback(false, false));
    assert_false(stays_on_loopback(true, false));
    assert_true(stays_on_loopback(true, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_http_leaves_loopback_only_if_allowed_and_with_tokens),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
