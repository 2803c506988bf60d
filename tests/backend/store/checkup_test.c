#include "backend/store/checkup.h"

#include "backend/store/s3/s3.h"
#include "tests/support/fake_s3.h"
#include "tests/support/unit.h"

static void each_fault_fails_its_own_check(void **state)
{
    static const struct {
        struct fake_s3_fault fault;
        const char *failed;
    } cases[] = {
        {{"PUT", .status = 409, .code = "ConditionalRequestConflict", .times = 3}, ""},
        {{"GET", "doctor/", .status = 403, .code = "AccessDenied"}, "store.absent "},
        {{"LIST", .status = 403, .code = "AccessDenied"}, "store.list "},
        {{"PUT", .status = 403, .code = "AccessDenied", .times = 99}, "store.create "},
        {{"PUT", .status = 200, .header = "ETag: \"x\"", .times = 2}, "store.create "},
        {{"PUT", .skip = 16, .status = 403, .code = "AccessDenied", .times = 99}, "store.replace "},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fake_s3 *s3 = fake_s3_start(&system_clock);
        struct s3_options options = {.silence_timeout_ms = 60000, .clock = &system_clock};
        struct store *store = NULL;
        SCOPED(findings) findings = {0};
        SCOPED(buf) failed = {0};
        struct error err;

        assert_int_equal(store_s3_open("s3://tfstate/a", &options, &store, &err), ST_OK);
        fake_s3_inject(s3, cases[i].fault);
        store_checkup(store, &system_clock, &findings);
        store_free(store);
        fake_s3_stop(s3);
        for (size_t j = 0; j < findings.count; j++) {
            if (findings.items[j].level == FINDING_FAILURE) {
                assert_non_null(findings.items[j].remedy);
                buf_printf(&failed, "%s ", findings.items[j].check);
            }
        }
        assert_string_equal(buf_text(&failed), cases[i].failed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_fault_fails_its_own_check)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
