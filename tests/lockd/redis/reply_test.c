#include "lockd/redis/reply.h"

#include "tests/support/unit.h"

static enum status check_error(const char *text, struct error *err)
{
    return redis_reply_check(&(redisReply){.type = REDIS_REPLY_ERROR, .str = (char *)text}, err);
}

static void passing_conditions_are_worth_waiting_for(void **state)
{
    const char *errors[] = {
        "LOADING Redis is loading the dataset in memory",
        "MASTERDOWN Link with MASTER is down",
        "MISCONF Errors writing to the AOF file",
        "ERR max number of clients reached",
        "ERR Error running script: @user_script:9: -READONLY You can't write against a replica.",
    };
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        assert_int_equal(check_error(errors[i], &err), ST_UNAVAILABLE);
    }
}

static void unknown_error_is_quoted_as_text_without_arguments(void **state)
{
    struct error err;

    (void)state;
    assert_int_equal(check_error("ERR unknown \x1b, with args beginning with: 'who'", &err),
                     ST_FAILED);
    assert_contains(err.message, "\"ERR unknown \\x1b\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passing_conditions_are_worth_waiting_for),
        cmocka_unit_test(unknown_error_is_quoted_as_text_without_arguments),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
