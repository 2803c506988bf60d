#include "backend/journal/journal.h"
#include "base/csv.h"
#include "base/text.h"
#include "tests/support/site_resources.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define AUDIT "/v1/audit?"

/* Reads every page, each from the other node if told to. */
static void assert_kinds(struct site *site, const char *query, bool alternate, const char *expected)
{
    SCOPED(buf) kinds = {0};
    SCOPED(buf) after = {0};

    do {
        SCOPED_FREE char *target = mem_printf(AUDIT "limit=2&%s&after=%s", query, buf_text(&after));

        assert_int_equal(site_call(site, "GET", target, NULL), 200);
        const json_t *entries = json_object_get(site->json, "entries");
        for (size_t i = 0; i < json_array_size(entries); i++) {
            buf_printf(&kinds, "%s ", doc_text(json_array_get(entries, i), "kind", "?"));
        }
        buf_truncate(&after, 0);
        text_add_url_encoded(&after, span_of(doc_text(site->json, "next", NULL)), "");
        if (alternate) {
            site_switch(site);
        }
    } while (after.len > 0);
    assert_string_equal(buf_text(&kinds), expected);
}

static void call_later(struct site *site, const char *method, const char *target, const char *body)
{
    site->time.now_ms += 1000;
    assert_int_equal(site_call(site, method, target, body), 200);
}

static struct site_text put_story(struct site *site)
{
    struct site_text token = site_token_new(site, "auditor", "audit:prod/*", NULL);

    site_put_resources(site, "/state/prod/a.b", "a=1");
    site_put_resources(site, "/state/dev", "a=1");
    site->time.now_ms += 1000;
    assert_int_equal(site_post(site, "/state/prod/a.b", 1, "other", "x"), 412);
    call_later(site, "POST", "/v1/states/prod/a.b/-/hold", "{\"reason\":\"=1+1\"}");
    call_later(site, "POST", "/v1/states/prod/a.b/-/unlock", "{}");
    call_later(site, "DELETE", "/state/dev", NULL);
    return token;
}

static void one_timeline_pages_and_filters_on_any_node(void **state)
{
    struct site *site = *state;

    put_story(site);
    assert_kinds(site, "", true, "delete unfreeze freeze refusal write write token_create ");
    assert_member(site, "entries.0.grants.0", "audit:prod/*");
    assert_null(strstr(buf_text(&site->answer.body), "sha256"));
    assert_kinds(site, "prefix=de", false, "delete write ");
    assert_kinds(site, "prefix=d_", false, "");
    assert_kinds(site, "kind=freeze,delete", false, "delete freeze ");
    assert_refused(site, site_call(site, "GET", AUDIT "actor=nobody", NULL), 404, "no_actor");
    assert_kinds(site, "since=2026-01-01T00:00:02Z&until=5s", false, "refusal write ");
    assert_refused(site, site_call(site, "GET", AUDIT "after=x", NULL), 400, "bad_request");
}

static void callers_see_only_what_they_may_audit(void **state)
{
    struct site *site = *state;
    struct site_text token = put_story(site);
    struct site_text of_all = site_token_new(site, "all", "write:*", NULL);

    assert_reads(site, AUDIT, "entries.#", "8");
    site->token = token.text;
    assert_kinds(site, "", false, "unfreeze freeze refusal write ");
    site->token = of_all.text;
    assert_reads(site, AUDIT, "entries.#", "8");
}

static void append(struct site *site, const char *journal, const char *record)
{
    struct journals *journals = journals_new(site->store, &site->time.clock, 0);
    json_auto_t *fields = doc_parse(span_of(record));
    SCOPED(entry) head = {0};
    SCOPED(entry) appended = {0};
    struct error err;

    site->time.now_ms += 1000;
    assert_int_equal(journal_head(journals, journal, &head, &err), ST_OK);
    assert_int_equal(journal_append(journals, journal, &head, fields, NULL, &appended, &err),
                     ST_OK);
    journals_free(journals);
}

static void it_is_fresh_and_hides_nothing_that_it_cannot_read(void **state)
{
    struct site *site = *state;

    site_put_resources(site, "/state/app", "a=1");
    site_put_resources(site, "/state/app", "a=2");
    site_flip_bit(site, "states/app/versions/0000000001.zst", 20);
    assert_kinds(site, "kind=hold&since=0", false, "damaged ");
    site_flip_bit(site, "states/app/versions/0000000001.zst", 20);
    append(site, "states/new/events", "{\"kind\":\"novelty\"}");
    append(site, "system/later", "{\"kind\":\"invention\"}");
    append(site, "states/old/versions",
           "{\"kind\":\"import\",\"time\":\"2001-01-01T00:00:00.000Z\","
           "\"imported_at\":\"2026-01-02T00:00:00.000Z\"}");
    assert_kinds(site, "since=2026-01-01", false, "import invention novelty write write ");

    site->faults.down[FAULTY_STORE] = true;
    assert_refused(site, site_call(site, "GET", AUDIT, NULL), 503, "unavailable");
}

static void csv_keeps_text_from_being_a_formula(void **state)
{
    static const char *const cases[][2] = {
        {"plain", "plain"},
        {"@a", "'@a"},
        {" -1", "' -1"},
        {"a;+b", "\"a;'+b\""},
        {"\t=a\r\n", "\\x09=a\\x0d\\x0a"},
        {"=f(\"a\",1)", "\"'=f(\"\"a\"\",1)\""},
    };
    struct site *site = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(buf) field = {0};

        csv_add_field(&field, span_of(cases[i][0]));
        assert_string_equal(field.data, cases[i][1]);
    }
    put_story(site);
    assert_int_equal(site_call(site, "GET", AUDIT "format=csv&kind=freeze", NULL), 200);
    assert_non_null(strstr(site->answer.body.data,
                           "details,stack,branch,command,commit,commit_url,job,verified_repository,"
                           "verified_user,actor_name,started_by,confirmed_by\r\n2026-01-01T00:00:"
                           "04.000Z,prod/a.b,freeze,,1,,admin,"));
    assert_non_null(strstr(site->answer.body.data, ",'=1+1,"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(one_timeline_pages_and_filters_on_any_node),
        site_test(callers_see_only_what_they_may_audit),
        site_test(it_is_fresh_and_hides_nothing_that_it_cannot_read),
        site_test(csv_keeps_text_from_being_a_formula),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
