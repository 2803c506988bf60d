#include "backend/auth/token_table.h"

#include "tests/support/unit.h"

static void saving_the_table_does_not_copy_its_records(void **state)
{
    enum {
        TOKENS = 100,
        RECORD_BYTES = 10000
    };
    static const struct token_journal journal = {.name = "system/tokens"};
    SCOPED_FREE char *description = mem_printf("%*s", RECORD_BYTES, "");
    json_auto_t *loaded = json_pack("{si s[]}", "version", 1, "tokens");
    struct mem_meter meter = {0};

    (void)state;
    for (int i = 0; i < TOKENS; i++) {
        SCOPED_FREE char *name = mem_printf("job%03d", i);
        struct sha256_hex hash = sha256_to_hex(sha256_of(span_of(name)));

        json_array_append_new(json_object_get(loaded, "tokens"),
                              json_pack("{ss ss s{ss ss}}", "name", name, "secret_sha256",
                                        hash.text, "record", "secret_sha256", hash.text,
                                        "description", description));
    }
    struct token_table *table = token_table_new(&journal, loaded);
    assert_non_null(table);
    struct mem_meter *outer = mem_meter_swap(&meter);
    json_auto_t *saved = token_table_save(table);
    mem_meter_swap(outer);
    token_table_free(table);
    assert_true(json_equal(json_object_get(saved, "tokens"), json_object_get(loaded, "tokens")));
    assert_in_range(meter.bytes, 1, TOKENS * RECORD_BYTES / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saving_the_table_does_not_copy_its_records),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
