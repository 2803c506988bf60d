#include "base/buf.h"

#include "tests/support/unit.h"

static void slices_stay_in_bounds(void **state)
{
    (void)state;
    assert_true(span_equals(span_slice(SPAN("abcd"), 1, 2), SPAN("bc")));
    assert_true(span_equals(span_slice(SPAN("abcd"), 1, SIZE_MAX), SPAN("bcd")));
    assert_true(span_equals(span_slice(SPAN("abcd"), SIZE_MAX, 2), span_of(NULL)));
    assert_false(span_equals(SPAN("a\0b"), SPAN("a\0c")));
    assert_true(span_starts_with(SPAN("abcd"), "ab"));
    assert_false(span_starts_with(SPAN("a"), "ab"));
}

static void buffer_stays_a_string_as_it_grows(void **state)
{
    SCOPED(buf) buf = {0};

    (void)state;
    assert_string_equal(buf_text(&buf), "");
    for (size_t i = 1; i <= 1000; i++) {
        buf_printf(&buf, "%03zu", i % 1000);
        assert_int_equal(strlen(buf_text(&buf)), 3 * i);
    }
    buf_truncate(&buf, 4);
    buf_truncate(&buf, 100);
    *buf_reserve(&buf, 10) = 'x';
    buf_advance(&buf, 1);
    assert_string_equal(buf_text(&buf), "0010x");
}

static void moving_and_detaching_leave_it_empty(void **state)
{
    SCOPED(buf) from = {0};
    SCOPED(buf) to = {0};

    (void)state;
    buf_add_text(&from, "new");
    buf_add_text(&to, "old");
    buf_move(&to, &from);
    SCOPED_FREE char *moved = buf_detach(&to);
    SCOPED_FREE char *empty = buf_detach(&from);
    assert_string_equal(moved, "new");
    assert_string_equal(empty, "");
    assert_null(to.data);
}

/* Also runs without a sanitizer, whose realloc always moves a block. */
static void shrinking_to_a_fraction_frees_the_whole_block(void **state)
{
    SCOPED(buf) buf = {0};

    (void)state;
    buf_reserve(&buf, 65536);
    buf_add_text(&buf, "small");
    uintptr_t large_block = (uintptr_t)buf.data;
    buf_shrink(&buf);
    assert_int_not_equal((uintptr_t)buf.data, large_block);
    assert_string_equal(buf_text(&buf), "small");
    assert_int_equal(buf.capacity, sizeof("small"));
}

static void strings_sort_by_bytes(void **state)
{
    const char *sorted[] = {"", "Z", "a-b", "a/", "é"};
    SCOPED(strings) list = {0};

    (void)state;
    for (size_t i = 0; i < 20; i++) {
        strings_add(&list, span_of(sorted[i * 3 % 5]));
    }
    strings_sort(&list);
    for (size_t i = 0; i < 20; i++) {
        assert_string_equal(list.items[i], sorted[i / 4]);
    }
    assert_true(strings_contain(&list, "a/"));
    assert_false(strings_contain(&list, "a"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_stay_in_bounds),
        cmocka_unit_test(buffer_stays_a_string_as_it_grows),
        cmocka_unit_test(moving_and_detaching_leave_it_empty),
        cmocka_unit_test(shrinking_to_a_fraction_frees_the_whole_block),
        cmocka_unit_test(strings_sort_by_bytes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
