#include "backend/journal/label.h"

#include "base/mem.h"
#include "tests/support/unit.h"

static void entries_are_called_as_users_know_them(void **state)
{
    const struct {
        const char *journal;
        const char *whole;
        const char *ninth;
    } cases[] = {
        {"states/prod%2Fleak/versions", "the versions of prod/leak", "version 9 of prod/leak"},
        {"states/100%25/events", "the events of 100%", "event 9 of 100%"},
        {"states/tokens/runs", "the run records of tokens", "run record 9 of tokens"},
        {"system/tokens", "the tokens", "change 9 of the tokens"},
        {"system/later", "the records of system/later", "record 9 of system/later"},
        {"states/versions", "the records of states/versions", "record 9 of states/versions"},
        {"states/%1B/runs", "the records of states/%1B/runs", "record 9 of states/%1B/runs"},
        {"", "the records of ", "record 9 of "},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(journal_label(cases[i].journal).text, cases[i].whole);
        assert_string_equal(entry_label(cases[i].journal, 9).text, cases[i].ninth);
    }
    assert_string_equal(entry_range_label("states/a/versions", 2, 5).text, "versions 2 to 5 of a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(entries_are_called_as_users_know_them)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
