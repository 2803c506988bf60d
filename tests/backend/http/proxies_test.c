#include "backend/http/proxies.h"

#include "base/text.h"
#include "tests/support/unit.h"

static void the_client_is_the_rightmost_address_that_is_not_listed(void **state)
{
    /* The peer, the client, and up to two header lines. */
    static const char *const cases[][4] = {
        {"192.0.2.1", "192.0.2.1", "198.51.100.7"},
        {"127.0.0.1", "127.0.0.1"},
        {"127.0.0.1", "198.51.100.7", "198.51.100.7"},
        {"127.0.0.2", "127.0.0.2", "198.51.100.7"},
        {"127.0.0.1", "198.51.100.7", "192.0.2.9, 198.51.100.7 ,\t10.15.255.255"},
        {"127.0.0.1", "10.16.0.0", "192.0.2.9, 10.16.0.0"},
        {"127.0.0.1", "198.51.100.7", "192.0.2.9", "198.51.100.7"},
        {"127.0.0.1", "10.0.0.1", "10.0.0.1, 10.0.0.2"},
        {"fd12::1", "2001:db8::1", "2001:DB8:0::1, fc00::2"},
        {"fe00::1", "fe00::1", "2001:db8::1"},
        {"127.0.0.1", "192.0.2.9", "::ffff:192.0.2.9, ::ffff:10.0.0.1"},
        {"127.0.0.1", "198.51.100.7", "garbage, 198.51.100.7"},
        {"127.0.0.1", "127.0.0.1", "198.51.100.7, garbage"},
        {"127.0.0.1", "127.0.0.1", "198.51.100.7 x"},
        {"127.0.0.1", "127.0.0.1", "198.51.100.7,"},
        {"127.0.0.1", "127.0.0.1", ""},
    };
    SCOPED(proxies) proxies = {0};
    struct error err;

    (void)state;
    assert_int_equal(proxies_parse("127.0.0.1, 10.0.0.0/12 fc00::/7", &proxies, &err), ST_OK);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(http_request) request = {0};

        text_copy(request.address, sizeof(request.address), cases[i][0]);
        for (size_t line = 2; line < 4 && cases[i][line] != NULL; line++) {
            http_request_add_header(&request, SPAN("x-forwarded-for"), span_of(cases[i][line]));
        }
        proxies_find_client(&proxies, &request);
        assert_string_equal(request.address, cases[i][1]);
    }
}

static void a_bad_entry_is_pointed_out(void **state)
{
    static const char *const lists[] = {"::1 proxy",     "::1 10.0.0.0/33", "::1 ::/129",
                                        "::1 10.0.0.0/", "::1 10.0.0",      "::1 10.0.0.1:80"};
    struct proxies proxies = {0};
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        assert_int_equal(proxies_parse(lists[i], &proxies, &err), ST_INVALID);
        assert_contains(err.message, "entry 2");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_client_is_the_rightmost_address_that_is_not_listed),
        cmocka_unit_test(a_bad_entry_is_pointed_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
