/* A projection that sums the `value` of its journal's records. */
#include "backend/journal/projection.h"

#include "tests/support/site.h"
#include "tests/support/unit.h"

#define JOURNAL "system/sums"

static void *sum_new(const void *self, json_t *snapshot)
{
    int64_t *sum = mem_alloc(sizeof(*sum));

    (void)self;
    *sum = doc_number(snapshot, "sum", 0);
    return sum;
}

static bool sum_apply(void *sum, const struct entry *entry)
{
    *(int64_t *)sum += doc_number(entry->record, "value", 0);
    return doc_number(entry->record, "value", 0) != 0;
}

static json_t *sum_save(const void *sum)
{
    return json_pack("{sI}", "sum", (json_int_t) * (const int64_t *)sum);
}

static struct projection *sums_new(struct site *site)
{
    static const struct projection_rules rules = {.journal = JOURNAL,
                                                  .subject = "the sums",
                                                  .state_new = sum_new,
                                                  .state_free = free,
                                                  .apply = sum_apply,
                                                  .snapshot_every = 4,
                                                  .save = sum_save};

    return projection_new(ledger_journals(site->node.ledger), &rules);
}

static enum status draft_value(void *value, const struct projection_view *view,
                               struct journal_draft *draft, struct error *err)
{
    (void)view, (void)err;
    draft->fields = json_pack("{si}", "value", *(int *)value);
    return ST_OK;
}

static void add(struct projection *sums, int value)
{
    struct error err;

    assert_int_equal(projection_update(sums, draft_value, &value, NULL, &err), ST_OK);
}

static void assert_view(struct projection *sums, enum freshness freshness, int64_t sum,
                        int64_t damaged)
{
    const struct projection_view *view = NULL;
    struct error err;

    assert_int_equal(projection_open(sums, freshness, &view, &err), ST_OK);
    assert_int_equal(*(int64_t *)view->state, sum);
    assert_int_equal(view->damaged, damaged);
    projection_close(sums);
}

static void own_appends_show_at_once_and_others_within_a_second(void **state)
{
    struct site *site = *state;
    struct projection *ours = sums_new(site);
    struct projection *theirs = sums_new(site);

    assert_view(theirs, FRESH_LATELY, 0, 0);
    add(ours, 1);
    assert_view(ours, FRESH_LATELY, 1, 0);
    assert_view(theirs, FRESH_LATELY, 0, 0);
    site->time.now_ms += 1001;
    assert_view(theirs, FRESH_LATELY, 1, 0);
    projection_free(ours);
    projection_free(theirs);
}

static void damage_is_noted_through_a_snapshot_until_it_is_mended(void **state)
{
    struct site *site = *state;
    struct projection *sums = sums_new(site);

    add(sums, 1);
    add(sums, 10);
    projection_free(sums);
    site_flip_bit(site, JOURNAL "/0000000001.zst", 20);
    for (int64_t round = 1; round <= 2; round++) {
        site_restart(site);
        sums = sums_new(site);
        add(sums, 100);
        add(sums, 100);
        assert_view(sums, FRESH_NOW, 10 + 200 * round, 1);
        if (round == 2) {
            site_flip_bit(site, JOURNAL "/0000000001.zst", 20);
            assert_view(sums, FRESH_NOW, 411, 0);
        }
        projection_free(sums);
    }
}

static void a_record_that_is_not_understood_counts_as_damage(void **state)
{
    struct projection *sums = sums_new(*state);

    add(sums, 1);
    add(sums, 0);
    assert_view(sums, FRESH_NOW, 1, 2);
    projection_free(sums);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(own_appends_show_at_once_and_others_within_a_second),
        site_test(damage_is_noted_through_a_snapshot_until_it_is_mended),
        site_test(a_record_that_is_not_understood_counts_as_damage),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
