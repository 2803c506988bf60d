#include "base/error.h"

#include "base/text.h"
#include "tests/support/unit.h"

static void layers_add_to_the_message_and_keep_the_cause(void **state)
{
    struct error err;

    (void)state;
    assert_int_equal(error_refuse(&err, CAUSE_LOCKED, "held by %s", "100%s"), ST_REFUSED);
    assert_int_equal(error_wrap(&err, ST_REFUSED, "write %d", 7), ST_REFUSED);
    error_append(&err, "; wait");
    assert_string_equal(err.message, "write 7: held by 100%s; wait");
    assert_int_equal(error_cause(ST_REFUSED, &err), CAUSE_LOCKED);
    assert_int_equal(error_set(&err, ST_FAILED, "(%s)", err.message), ST_FAILED);
    assert_string_equal(err.message, "(write 7: held by 100%s; wait)");
    assert_int_equal(err.cause, CAUSE_NONE);
}

static void long_message_is_clipped_between_characters(void **state)
{
    SCOPED(buf) text = {0};
    struct error err;

    (void)state;
    for (int i = 0; i < ERROR_MESSAGE_SIZE; i++) {
        buf_add_text(&text, "日");
    }
    error_format(&err, CAUSE_NONE, "%s", text.data);
    assert_int_equal(strlen(err.message), (ERROR_MESSAGE_SIZE - 1) / 3 * 3);
    error_prefix(&err, "%s", text.data);
    assert_true(text_is_plain(span_of(err.message)));
    err.message[0] = '\0';
    error_append(&err, "%s", text.data);
    assert_true(text_is_plain(span_of(err.message)));
}

static void only_a_refusal_can_be_not_found(void **state)
{
    struct error err = {.cause = CAUSE_NO_STATE};

    (void)state;
    for (enum status status = ST_ABSENT; status <= ST_FAILED; status++) {
        assert_int_equal(cause_http_status(error_cause(status, &err)) == 404, status == ST_REFUSED);
    }
    assert_int_equal(cause_http_status(CAUSE_NONE), 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_add_to_the_message_and_keep_the_cause),
        cmocka_unit_test(long_message_is_clipped_between_characters),
        cmocka_unit_test(only_a_refusal_can_be_not_found),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
