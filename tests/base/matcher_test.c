#include "base/matcher.h"

#include "tests/support/dice.h"
#include "tests/support/unit.h"

static void add_random(struct buf *out, struct dice *dice, int64_t len)
{
    for (int64_t i = 0; i < len; i++) {
        buf_add_char(out, (char)dice_between(dice, -1, 1));
    }
}

static void it_covers_what_a_plain_search_does_after_each_added_pattern(void **state)
{
    (void)state;
    for (int round = 0; round < 30; round++) {
        struct dice dice = dice_seeded(1, round);
        SCOPED(matcher) matcher = {0};
        SCOPED(buf) text = {0};
        bool expected[300] = {0};

        add_random(&text, &dice, sizeof(expected));
        for (int i = 0; i < 200; i++) {
            SCOPED(buf) pattern = {0};
            bool covered[sizeof(expected)] = {0};

            add_random(&pattern, &dice, dice_between(&dice, 4, 12));
            for (size_t at = 0; at + pattern.len <= text.len; at++) {
                if (memcmp(text.data + at, pattern.data, pattern.len) == 0) {
                    memset(expected + at, true, pattern.len);
                }
            }
            matcher_add(&matcher, buf_span(&pattern));
            matcher_find(&matcher, buf_span(&text), covered);
            assert_memory_equal(covered, expected, sizeof(expected));
            assert_int_equal(matcher_find(&matcher, buf_span(&text), NULL),
                             memchr(expected, true, sizeof(expected)) != NULL);
        }
    }
}

static void a_repeated_pattern_takes_no_memory(void **state)
{
    char longest[MATCHER_PATTERN_MAX] = {0};
    SCOPED(matcher) matcher = {0};

    (void)state;
    for (int i = 0; i < 100; i++) {
        matcher_add(&matcher, (struct span){longest, sizeof(longest)});
    }
    assert_int_equal(matcher.node_count, 1 + sizeof(longest));
    assert_true(matcher_find(&matcher, (struct span){longest, sizeof(longest)}, NULL));
    assert_false(matcher_find(&matcher, (struct span){longest, sizeof(longest) - 1}, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_covers_what_a_plain_search_does_after_each_added_pattern),
        cmocka_unit_test(a_repeated_pattern_takes_no_memory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
