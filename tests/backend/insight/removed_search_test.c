/* Searching among the resources that are gone. */
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define SEARCH "/v1/search?removed=true&q="

/* Writes one instance with that id beside one that stays; or, with NULL, only the latter. */
static void write_database(struct site *site, int serial, const char *id)
{
    SCOPED(buf) text = {0};

    buf_printf(
        &text,
        "{\"version\":4,\"serial\":%d,\"lineage\":\"L\",\"resources\":[{\"mode\":\"managed\","
        "\"type\":\"aws_vpc\",\"name\":\"main\",\"instances\":[{\"attributes\":{\"id\":\"v\"}}]}",
        serial);
    if (id != NULL) {
        buf_printf(
            &text,
            ",{\"mode\":\"managed\",\"type\":\"aws_db\",\"name\":\"main\",\"instances\":[{"
            "\"attributes\":{\"id\":\"%s\",\"name\":\"hidden-name\"},\"sensitive_attributes\":"
            "[[{\"type\":\"get_attr\",\"value\":\"name\"}]]}]}",
            id);
    }
    buf_add_text(&text, "]}");
    assert_int_equal(site_call(site, "POST", "/state/app", text.data), 200);
}

static void finds_who_removed_or_replaced_an_object_until_it_is_back(void **state)
{
    struct site *site = *state;

    write_database(site, 1, "db-old");
    write_database(site, 2, "db-new");
    write_database(site, 3, NULL);
    assert_reads(site, SEARCH "main", "resources.#", "1");
    assert_member(site, "resources.0.id", "db-new");
    assert_member(site, "resources.0.last_seen", "2");
    assert_member(site, "resources.0.removed_by.actor", "admin");
    assert_member(site, "resources.0.removed_by.operation.last", "3");
    assert_reads(site, SEARCH "DB-OLD", "resources.0.action", "replaced");
    assert_reads(site, SEARCH "db-old&by=address", "resources.#", "0");
    assert_reads(site, SEARCH "hidden-name", "resources.#", "0");

    write_database(site, 4, "db-new");
    assert_reads(site, SEARCH "db-new", "resources.#", "0");
    assert_int_equal(site_call(site, "DELETE", "/state/app", NULL), 200);
    assert_reads(site, SEARCH "db-new", "resources.#", "1");
    assert_member(site, "resources.0.removed_by.kind", "delete");
}

static void forgets_what_another_node_has_purged(void **state)
{
    struct site *site = *state;

    write_database(site, 1, "db-old");
    write_database(site, 2, NULL);
    assert_reads(site, SEARCH "db-old", "resources.#", "1");
    site_switch(site);
    assert_int_equal(site_call(site, "POST", "/v1/states/app/-/purge", "{\"version\":1}"), 200);
    site_switch(site);
    assert_reads(site, SEARCH "db-old", "resources.#", "0");
    assert_member(site, "index.gaps.0.gap", "purged");
}

static void shows_ids_only_to_those_who_may_read(void **state)
{
    struct site *site = *state;

    write_database(site, 1, "db-old");
    write_database(site, 2, NULL);
    struct site_text auditor = site_token_new(site, "auditor", "audit:*", NULL);
    struct site_text stranger = site_token_new(site, "stranger", "admin:other", NULL);

    site->token = auditor.text;
    assert_reads(site, SEARCH "db-old", "resources.#", "0");
    assert_reads(site, SEARCH "aws_db", "resources.#", "1");
    assert_member(site, "resources.0.id", "(none)");
    site->token = stranger.text;
    assert_reads(site, SEARCH "aws_db", "resources.#", "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(finds_who_removed_or_replaced_an_object_until_it_is_back),
        site_test(forgets_what_another_node_has_purged),
        site_test(shows_ids_only_to_those_who_may_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
