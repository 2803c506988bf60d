#include "base/cache.h"
#include "tests/support/unit.h"

static bool holds(struct cache *cache, const char *key, struct span expected)
{
    SCOPED(buf) value = {0};

    return cache_get(cache, key, &value) && buf_equals(&value, expected);
}

static void what_was_used_longest_ago_goes_first(void **state)
{
    static const char bytes[4000];
    struct span large = {bytes, sizeof(bytes)};
    struct cache *cache = cache_new(10000);

    (void)state;
    cache_put(cache, "a", large);
    cache_put(cache, "b", SPAN("old"));
    cache_put(cache, "b", large);
    assert_true(holds(cache, "b", large));
    assert_true(holds(cache, "a", large));
    cache_put(cache, "c", large);
    assert_false(holds(cache, "b", large));
    assert_true(holds(cache, "a", large));
    assert_true(holds(cache, "c", large));
    cache_free(cache);
}

static void value_over_the_budget_is_not_kept(void **state)
{
    struct cache *cache = cache_new(10);

    (void)state;
    cache_put(cache, "a", SPAN("more than ten bytes"));
    assert_false(holds(cache, "a", SPAN("more than ten bytes")));
    cache_free(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_was_used_longest_ago_goes_first),
        cmocka_unit_test(value_over_the_budget_is_not_kept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
