#include "backend/ledger/observe.h"

#include <inttypes.h>
#include <pthread.h>

#include "tests/support/site.h"
#include "tests/support/unit.h"

struct listener {
    pthread_mutex_t gate;
    struct buf heard;
};

static void hear(void *self, const struct commit *commit)
{
    struct listener *listener = self;

    pthread_mutex_lock(&listener->gate);
    buf_printf(&listener->heard, "%s %s %s %" PRId64 " after serial %" PRId64 "; ",
               commit->name->text, commit->is_version ? "version" : "event",
               doc_text(commit->entry->record, "kind", ""), commit->entry->number,
               doc_number(commit->previous->record, "serial", -1));
    pthread_mutex_unlock(&listener->gate);
}

static void a_stuck_listener_holds_up_neither_a_write_nor_another(void **state)
{
    struct site *site = *state;
    struct listener stuck = {.gate = PTHREAD_MUTEX_INITIALIZER};
    struct listener quick = {.gate = PTHREAD_MUTEX_INITIALIZER};
    struct observer *first = ledger_observe(site->node.ledger, hear, &stuck);
    struct observer *second = ledger_observe(site->node.ledger, hear, &quick);

    pthread_mutex_lock(&stuck.gate);
    assert_int_equal(site_post(site, "/state/a/b", 5, "a", "one"), 200);
    assert_int_equal(site_post(site, "/state/a/b", 6, "a", "two"), 200);
    assert_int_equal(site_post(site, "/state/a/b", 6, "a", "two"), 200);
    assert_int_equal(site_post(site, "/state/a/b", 1, "a", "old"), 409);
    observer_wait(second);
    assert_string_equal(buf_text(&quick.heard), "a/b version write 1 after serial -1; "
                                                "a/b version write 2 after serial 5; "
                                                "a/b event refusal 1 after serial -1; ");
    pthread_mutex_unlock(&stuck.gate);
    assert_int_equal(observer_missed(first), 0);
    observer_free(first);
    observer_free(second);
    assert_string_equal(buf_text(&stuck.heard), buf_text(&quick.heard));
    buf_release(&stuck.heard);
    buf_release(&quick.heard);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_stuck_listener_holds_up_neither_a_write_nor_another),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
