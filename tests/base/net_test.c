#include "base/net.h"

#include "base/mem.h"
#include "tests/support/unit.h"

static void only_loopback_hosts_pass(void **state)
{
    const char *local[] = {"localhost", "a.LOCALHOST", "127.0.0.1", "127.9.9.9", "::1", "[::1]"};
    const char *other[] = {"",
                           "0.0.0.0",
                           "::",
                           "[]",
                           "[::1",
                           "192.0.2.1",
                           "notlocalhost",
                           "localhost.example",
                           "127.0.0.1.example"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(local); i++) {
        assert_true(net_host_is_loopback(local[i]));
    }
    for (size_t i = 0; i < COUNT_OF(other); i++) {
        assert_false(net_host_is_loopback(other[i]));
    }
}

static void url_is_judged_by_its_host(void **state)
{
    (void)state;
    assert_true(net_url_is_loopback("http://user:word@127.0.0.1:8080/a"));
    assert_true(net_url_is_loopback("https://[::1]:1/"));
    assert_false(net_url_is_loopback("http://localhost@host.example/"));
    assert_false(net_url_is_loopback("http://host.example/a.localhost"));
    assert_false(net_url_is_loopback("localhost"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_loopback_hosts_pass),
        cmocka_unit_test(url_is_judged_by_its_host),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
