/* The list of states and the audit timeline, after the store has gone back in time. */
#include "backend/journal/accept.h"
#include "backend/ledger/read.h"
#include "tests/support/scratch.h"
#include "tests/support/site.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

static void write_state(struct site *site, const char *name)
{
    SCOPED_FREE char *target = mem_printf("/state/%s", name);

    assert_int_equal(site_post(site, target, 1, "L", "x"), 200);
}

/* Writes a, b and c, and removes the folder of b. */
static void lose_b(struct site *site)
{
    write_state(site, "a");
    write_state(site, "b");
    write_state(site, "c");
    scratch_free(site_path(site, "states/b"));
    site->time.now_ms += 2000;
}

static const char *warning_of(const struct site *site)
{
    const char *warning = http_answer_header(&site->answer, "Tfledger-Warning");

    return warning != NULL ? warning : "";
}

static void assert_lists_b_as_lost(struct site *site)
{
    assert_reads(site, "/v1/states", "states.#", "3");
    assert_member(site, "states.1.name", "b");
    assert_contains(site_member(site, "states.1.message").text, "back in time");
}

static void list_shows_a_state_that_only_the_witness_knows(void **state)
{
    struct site *site = *state;

    lose_b(site);
    site_restart(site);
    assert_lists_b_as_lost(site);
    assert_reads(site, "/v1/states?prefix=a", "states.#", "1");
    assert_reads(site, "/v1/states?after=b", "states.#", "1");

    assert_int_equal(site_call(site, "POST", "/v1/store/accept", "{}"), 200);
    assert_reads(site, "/v1/states?all=true", "states.#", "2");
}

static void list_shows_a_state_that_only_memory_or_a_record_knows(void **state)
{
    struct site *site = *state;
    struct error err;

    lose_b(site);
    scratch_free(site_path(site, "locks/witnesses"));
    assert_lists_b_as_lost(site);

    scratch_free(site_path(site, "locks/witnesses"));
    site_restart(site);
    assert_int_equal(journals_follow_rewinds(ledger_journals(site->node.ledger), &err), ST_OK);
    assert_lists_b_as_lost(site);
}

static void lost_state_is_on_its_own_page_of_the_list(void **state)
{
    struct site *site = *state;

    for (int i = 0; i < LEDGER_PAGE_ROWS + 2; i++) {
        SCOPED_FREE char *name = mem_printf("a%04d", i);

        write_state(site, name);
    }
    lose_b(site);
    assert_int_equal(site_call(site, "GET", "/v1/states", NULL), 200);
    assert_null(strstr(buf_text(&site->answer.body), "back in time"));

    SCOPED_FREE char *next = mem_printf("/v1/states?after=%s", site_member(site, "next").text);
    assert_reads(site, next, "states.#", "5");
    assert_member(site, "states.3.name", "b");
}

static void audit_answers_and_names_what_is_lost(void **state)
{
    struct site *site = *state;

    lose_b(site);
    site_restart(site);
    assert_reads(site, "/v1/audit?kind=write", "entries.#", "2");
    assert_contains(warning_of(site), "the versions of b. ");
    assert_reads(site, "/v1/audit?prefix=a", "entries.#", "1");
    assert_string_equal(warning_of(site), "");
    assert_reads(site, "/v1/audit?actor=whose-entries-are-lost", "entries.#", "0");

    assert_int_equal(site_post(site, "/state/a", 2, "L", "y"), 200);
    assert_reads(site, "/v1/audit?kind=write", "entries.#", "3");
    site_remove(site, "states/a/versions/0000000002.zst");
    assert_reads(site, "/v1/audit?kind=write", "entries.#", "2");
    assert_contains(warning_of(site), "the versions of a and 1 more");

    assert_int_equal(site_call(site, "POST", "/v1/store/accept", "{}"), 200);
    assert_reads(site, "/v1/audit?kind=write", "entries.#", "2");
    assert_string_equal(warning_of(site), "");
}

static void lost_state_is_named_only_to_those_who_may_see_it(void **state)
{
    struct site *site = *state;

    lose_b(site);
    assert_lists_b_as_lost(site);
    struct site_text token = site_token_new(site, "ci", "admin:a", NULL);
    site->token = token.text;
    assert_reads(site, "/v1/states", "states.#", "1");
    assert_reads(site, "/v1/audit", "entries.#", "1");
    assert_string_equal(
        warning_of(site),
        "this shows only the states on which you have the role audit%2C and no events of tokens%2C "
        "logins or sessions. Seeing everything needs the grant audit:*");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(list_shows_a_state_that_only_the_witness_knows),
        site_test(list_shows_a_state_that_only_memory_or_a_record_knows),
        site_test(lost_state_is_on_its_own_page_of_the_list),
        site_test(audit_answers_and_names_what_is_lost),
        site_test(lost_state_is_named_only_to_those_who_may_see_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
