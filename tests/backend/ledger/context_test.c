#include "backend/ledger/records/context.h"
#include "tests/support/unit.h"

static void a_user_name_gives_what_it_claims_and_no_more(void **state)
{
    json_auto_t *json = context_parse(
        SPAN("stack=h%2Fr%2F%2Fdb&branch=a+b&job=&commit=%0a&verified=x&who&allow_destroy=true"));
    struct context context = context_decode(json);
    SCOPED(buf) query = {0};

    (void)state;
    assert_int_equal(json_object_size(json), 3);
    context_add_query(&context, &query);
    assert_string_equal(buf_text(&query), "stack=h%2Fr%2F%2Fdb&branch=a%2Bb&allow_destroy=true");
    assert_null(context_parse(SPAN("alice")));
    assert_null(context_parse(SPAN("")));
}

static void forks_and_other_clone_addresses_are_one_stack(void **state)
{
    static const char *const same[] = {"github.com/fork/Infra//prod/DB", "work:infra.git//prod/db/",
                                       "https://example.com:8443/a/b/infra.git///prod/db"};
    static const char *const others[] = {"github.com/acme/infra//prod/net",
                                         "github.com/acme/infra//", "github.com/acme/apps//prod/db",
                                         NULL};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        assert_true(stacks_are_same("github.com/acme/infra//prod/db", same[i]));
    }
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_false(stacks_are_same("github.com/acme/infra//prod/db", others[i]));
    }
    assert_true(stacks_are_same("h/infra", "h/infra//."));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_user_name_gives_what_it_claims_and_no_more),
        cmocka_unit_test(forks_and_other_clone_addresses_are_one_stack),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
