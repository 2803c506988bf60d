#include "backend/journal/verify.h"

#include <inttypes.h>

#include "backend/journal/marker.h"
#include "base/random.h"
#include "base/text.h"
#include "tests/support/unit.h"

#define JOURNAL "states/app/versions"

enum {
    SLOTS = 400,
    STRAYS = 1500
};

/* A journal in memory, behind a store whose listings can omit keys. */
struct fixture {
    struct store *store;
    struct buf objects[SLOTS];
    int64_t unlisted_to;
    int64_t failing; /* This entry gives `failure`. */
    enum status failure;
    int strays;
    bool unmarked;
    struct verify_query query;
    struct buf found;
};

static enum status get(void *self, const char *key, struct store_range range,
                       struct store_object *object, struct error *err)
{
    struct fixture *fx = self;
    struct span bytes = {0};
    int64_t number = text_equals(key, MARKER_KEY) ? 0 : entry_number_of_file(key + sizeof(JOURNAL));

    if (number == 0 && !fx->unmarked) {
        bytes = SPAN("{\"format\":1,\"id\":\"x\"}");
    } else if (number > 0 && number == fx->failing) {
        return error_set(err, fx->failure, "injected");
    } else if (number < SLOTS) {
        bytes = buf_span(&fx->objects[number]);
    }
    if (bytes.len == 0) {
        return error_set(err, ST_ABSENT, "absent");
    }
    buf_add(&object->bytes, span_slice(bytes, 0, range.len == 0 ? SIZE_MAX : range.len));
    return ST_OK;
}

static void offer(const struct store_query *query, struct store_page *page, const char *name)
{
    if (query->after == NULL || strcmp(name, query->after) > 0) {
        page->more = page->names.count == query->limit;
        if (!page->more) {
            strings_add(&page->names, span_of(name));
        }
    }
}

static enum status list(void *self, const struct store_query *query, struct store_page *page,
                        struct error *err)
{
    struct fixture *fx = self;

    (void)err;
    for (int i = 0; i < fx->strays; i++) {
        SCOPED_FREE char *name = mem_printf(".\xff%%%05d", i);

        offer(query, page, name);
    }
    for (int64_t n = fx->unlisted_to + 1; n < SLOTS; n++) {
        if (fx->objects[n].len > 0) {
            offer(query, page, entry_file(n).text);
        }
    }
    return ST_OK;
}

static void drop(struct fixture *fx, int64_t first, int64_t last)
{
    for (int64_t n = first; n <= last; n++) {
        buf_release(&fx->objects[n]);
    }
}

static int setup(void **state)
{
    static const struct store_driver driver = {.get = get, .list = list, .free = free};
    struct fixture *fx = mem_alloc(sizeof(*fx));

    fx->store = store_new(&driver, fx, "memory");
    fx->query.journal = JOURNAL;
    *state = fx;
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fx = *state;

    drop(fx, 1, SLOTS - 1);
    buf_release(&fx->found);
    store_free(fx->store);
    return 0;
}

/* Writes entry `number` after whatever is stored before it. */
static void put(struct fixture *fx, int64_t number, struct span content)
{
    SCOPED(entry) head = {0};
    json_auto_t *fields = json_object();
    struct body_writer *writer = body_writer_new();

    body_writer_add(writer, content);
    SCOPED_BODY *body = body_writer_finish(writer);
    body_writer_free(writer);
    entry_decode(JOURNAL, number - 1, buf_span(&fx->objects[number - 1]), &head);
    buf_release(&fx->objects[number]);
    entry_encode(JOURNAL, &head, 0, &(struct journal_draft){.fields = fields, .body = body}, NULL,
                 &fx->objects[number]);
}

static struct fixture *with_entries(void **state, int64_t count)
{
    for (int64_t n = 1; n <= count; n++) {
        put(*state, n, SPAN("content"));
    }
    return *state;
}

/* Every page's findings, as "KIND NUMBER[-LAST];". */
static const char *findings(struct fixture *fx)
{
    SCOPED(verify_page) page = {0};
    struct verify_query query = fx->query;
    struct error err;

    buf_release(&fx->found);
    do {
        query.after = page.next;
        assert_int_equal(verify_journal(fx->store, &query, &page, &err), ST_OK);
        for (size_t i = 0; i < json_array_size(page.findings); i++) {
            const json_t *finding = json_array_get(page.findings, i);
            int64_t number = doc_number(finding, "number", 0);
            int64_t last = doc_number(finding, "last", number);

            buf_printf(&fx->found, "%s %" PRId64, doc_text(finding, "kind", ""), number);
            if (last > number) {
                buf_printf(&fx->found, "-%" PRId64, last);
            }
            buf_add_char(&fx->found, ';');
        }
    } while (page.next != NULL);
    return buf_text(&fx->found);
}

static void the_chain_is_checked_across_batches_and_pages(void **state)
{
    struct fixture *fx = with_entries(state, 250);

    put(fx, 20, SPAN("forged"));
    put(fx, 100, SPAN("forged"));
    put(fx, 249, SPAN("forged"));
    assert_string_equal(findings(fx), "chain 20;chain 100;chain 249;");
}

static void holes_are_found_though_the_listing_omits_every_key(void **state)
{
    struct fixture *fx = with_entries(state, 60);

    drop(fx, 1, 1);
    drop(fx, 18, 24);
    drop(fx, 59, 59);
    fx->unlisted_to = SLOTS;
    assert_string_equal(findings(fx), "removed 1;removed 18-24;removed 59;");
}

static void a_long_hole_ends_where_the_entries_resume(void **state)
{
    struct fixture *fx = with_entries(state, 300);

    drop(fx, 3, 250);
    fx->unlisted_to = 270;
    fx->query.checkpoint.number = ENTRY_NUMBER_MAX;
    assert_string_equal(findings(fx), "removed 3-250;removed 301-9999999999;");
}

static void strays_are_paged(void **state)
{
    struct fixture *fx = with_entries(state, 2);

    fx->strays = STRAYS;
    drop(fx, 1, 1);
    assert_int_equal(strlen(findings(fx)), STRAYS * strlen("stray 0;") + strlen("removed 1;"));
}

static void a_large_body_is_checked_to_its_end(void **state)
{
    struct fixture *fx = *state;
    size_t len = (size_t)2 * ENTRY_HEADER_MAX_BYTES;
    SCOPED_FREE char *noise = mem_alloc(len);

    random_fill(noise, len);
    put(fx, 1, (struct span){noise, len});
    assert_string_equal(findings(fx), "");
    fx->objects[1].data[len] ^= 1;
    assert_string_equal(findings(fx), "damaged 1;");
}

static void a_link_after_damage_does_not_hide_an_edit_silently(void **state)
{
    struct fixture *fx = with_entries(state, 2);

    fx->objects[2].data[0] ^= 1;
    put(fx, 3, SPAN("rollback"));
    assert_string_equal(findings(fx), "damaged 2;unlinked 3;");
    put(fx, 2, SPAN("forged"));
    assert_string_equal(findings(fx), "unlinked 3;");
}

static void a_failing_store_is_not_damage(void **state)
{
    struct fixture *fx = with_entries(state, 3);
    SCOPED(verify_page) page = {0};
    struct error err;

    fx->failing = 2;
    fx->failure = ST_UNAVAILABLE;
    assert_int_equal(verify_journal(fx->store, &fx->query, &page, &err), ST_UNAVAILABLE);
    fx->failure = ST_FAILED;
    assert_string_equal(findings(fx), "unreadable 2;");

    fx->failing = 0;
    fx->unmarked = true;
    drop(fx, 1, 3);
    fx->query.node.number = 3;
    assert_int_equal(verify_journal(fx->store, &fx->query, &page, &err), ST_FAILED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_chain_is_checked_across_batches_and_pages),
        TEST(holes_are_found_though_the_listing_omits_every_key),
        TEST(a_long_hole_ends_where_the_entries_resume),
        TEST(strays_are_paged),
        TEST(a_large_body_is_checked_to_its_end),
        TEST(a_link_after_damage_does_not_hide_an_edit_silently),
        TEST(a_failing_store_is_not_damage),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
