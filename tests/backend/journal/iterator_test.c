/* Reading ranges of a journal, and appending by journal_update. */
#include "backend/journal/iterator.h"

#include "tests/support/site.h"
#include "tests/support/unit.h"

#define JOURNAL "system/test"

enum {
    ENTRIES = 2 * JOURNAL_BATCH_MAX + 5
};

/* `self` is another node, which gets in first once; or NULL. */
static enum status note_the_head(void *self, const struct entry *head, struct journal_draft *draft,
                                 struct error *err)
{
    draft->fields = json_pack("{sI}", "saw", (json_int_t)head->number);
    return self != NULL && head->number == 0
               ? journal_update(self, JOURNAL, note_the_head, NULL, NULL, err)
               : ST_OK;
}

static struct journals *fill(struct site *site)
{
    struct journals *journals = ledger_journals(site->node.ledger);
    struct error err;

    for (int i = 0; i < ENTRIES; i++) {
        assert_int_equal(journal_update(journals, JOURNAL, note_the_head, NULL, NULL, &err), ST_OK);
    }
    return journals;
}

static void assert_gives(struct journal_iterator entries, int64_t from, int64_t step, int count)
{
    for (int i = 0; i < count; i++) {
        const struct entry *entry = mem_check(journal_next(&entries));

        assert_int_equal(doc_number(entry->record, "number", 0), from + i * step);
    }
    assert_null(journal_next(&entries));
    assert_int_equal(entries.status, ST_OK);
    journal_iterator_release(&entries);
}

static void a_range_comes_whole_and_in_order(void **state)
{
    struct journals *journals = fill(*state);
    struct error err;
    struct journal_iterator growing = journal_backwards(journals, JOURNAL, ENTRIES, 2, &err);

    growing.batch_size = 1;
    assert_gives(growing, ENTRIES, -1, ENTRIES - 1);
    assert_gives(journal_forwards(journals, JOURNAL, 3, ENTRIES, &err), 3, 1, ENTRIES - 2);
    assert_gives(journal_forwards(journals, JOURNAL, 5, 4, &err), 0, 1, 0);
    assert_gives(journal_backwards(journals, JOURNAL, 0, 1, &err), 0, 1, 0);
}

static void a_lost_store_ends_the_range_with_its_status(void **state)
{
    struct site *site = *state;
    struct error err;
    SCOPED(journal_iterator) entries = journal_forwards(fill(site), JOURNAL, 1, ENTRIES, &err);

    site_remove(site, JOURNAL "/0000000002.zst");
    site_remove(site, "tfledger.json");
    assert_null(journal_next(&entries));
    assert_int_equal(entries.status, ST_FAILED);
    assert_contains(err.message, "marker");
}

static void an_update_decides_again_after_another_writer(void **state)
{
    struct site *site = *state;
    SCOPED(entry) appended = {0};
    struct error err;

    site_switch(site);
    assert_int_equal(journal_update(ledger_journals(site->node.ledger), JOURNAL, note_the_head,
                                    ledger_journals(site->other.ledger), &appended, &err),
                     ST_OK);
    assert_int_equal(appended.number, 2);
    assert_int_equal(doc_number(appended.record, "saw", 0), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_range_comes_whole_and_in_order),
        site_test(a_lost_store_ends_the_range_with_its_status),
        site_test(an_update_decides_again_after_another_writer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
