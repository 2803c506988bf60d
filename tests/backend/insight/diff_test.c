#include "tests/support/site_token.h"
#include "tests/support/states.h"
#include "tests/support/unit.h"

#define S "/v1/states/app/-"
#define STEP(name) "{'type':'get_attr','value':'" name "'}"
#define INDEX(key) "{'type':'index','value':{'value':" key ",'type':'x'}}"

static void write_state(struct site *site, const char *text)
{
    assert_int_equal(states_call(site, "POST", "/state/app", text), 200);
}

static void assert_hides(const struct site *site, const char *text)
{
    if (strstr(buf_text(&site->answer.body), text) != NULL) {
        fail_msg("%s is in %s", text, buf_text(&site->answer.body));
    }
}

static void paths_are_told_without_values(void **state)
{
    struct site *site = *state;

    write_state(site,
                STATE_OF(1, RESOURCE("a", "{'attributes':{'n':12345678901234567890123,'same':1,"
                                          "'tags':{'a b':'old'},'l':[1]}}")));
    write_state(site,
                STATE_OF(2, RESOURCE("a", "{'status':'tainted','attributes':{'l':[1,2],'same':1,"
                                          "'n':12345678901234567890124,'tags':{'a b':'new'}}}")));
    assert_reads(site, S "/diff", "from.version", "1");
    assert_member(site, "counts.resource.changed", "1");
    assert_member(site, "changes.0.attributes.#", "3");
    assert_member(site, "changes.0.attributes.0.path", "l[1]");
    assert_member(site, "changes.0.attributes.0.action", "added");
    assert_member(site, "changes.0.attributes.2.path", "tags[\"a b\"]");
    assert_member(site, "changes.0.metadata.0.path", "status");
    assert_member(site, "changes.0.tainted", "true");
    assert_hides(site, "1234567890");
    assert_hides(site, "new");
    assert_reads(site, S "/diff/values", "changes.0.attributes.1.before",
                 "12345678901234567890123");
    assert_member(site, "changes.0.attributes.1.after", "12345678901234567890124");
}

#define SECRETS(serial, n, marks, sensitive)                                                       \
    "{'version':4,'serial':" #serial ",'outputs':{'o':{'value':{'SECRET" n "':1},"                 \
    "'type':['object',{'SECRET" n "':'number'}],'sensitive':" sensitive "}},'resources':[{"        \
    "'type':'terraform_data','name':'a','instances':[{'private':'SECRET" n "','attributes':{"      \
    "'input':{'value':{'l':['open" n "','SECRET" n "']},'type':['object',{}]},"                    \
    "'output':{'value':{'l':['open" n "','SECRET" n "']},'type':['object',{}]},"                   \
    "'map':{'SECRET" n "':'x'},'block':{'type':'string','value':'SECRET" n "'}}" marks "}]}]}"
#define MARKS                                                                                      \
    ",'sensitive_attributes':[[" STEP("input") "," STEP("l") "," INDEX("1") "],[" STEP(            \
        "map") "],[" STEP("block") "," STEP("value") "]]"

static void a_mark_on_either_side_masks_both(void **state)
{
    static const char *const targets[] = {
        S "/diff",
        S "/diff/values",
        S "/diff/values?from=2&to=1",
        S "/diff/values?from=0",
        S "/diff/values?from=2&to=0",
    };
    struct site *site = *state;

    write_state(site, SECRETS(1, "1", "", "false"));
    write_state(site, SECRETS(2, "2", MARKS, "true"));
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        assert_reads(site, targets[i], "changes.#", "2");
        assert_hides(site, "SECRET");
    }
    assert_reads(site, S "/diff/values", "changes.1.attributes.1.path", "input.l[0]");
    assert_member(site, "changes.1.attributes.1.after", "\"open2\"");
    assert_member(site, "changes.1.attributes.2.sensitive", "true");
}

static void a_reveal_is_recorded_or_shows_nothing(void **state)
{
    struct site *site = *state;

    write_state(site, SECRETS(1, "1", MARKS, "true"));
    struct site_text reader = site_token_new(site, "ann", "read:app", NULL);
    assert_int_equal(site_call_as(site, reader.text, "POST", S "/diff/reveal?reason=why", NULL),
                     200);
    assert_contains(buf_text(&site->answer.body), "SECRET1");
    assert_reads(site, S "/events", "events.0.kind", "reveal");
    assert_member(site, "events.0.actor", "ann");
    assert_member(site, "events.0.compared", "nothing to version 1");

    int shown = 1;
    for (unsigned nth = 1; nth == 1 || site->faults.fired; nth++) {
        site->faults = (struct faults){.nth = nth, .for_good = true};
        site_call(site, "POST", S "/diff/reveal", NULL);
        bool is_shown = strstr(buf_text(&site->answer.body), "SECRET") != NULL;

        /* Recording a reveal needs the store, but not the lock service. */
        assert_int_equal(is_shown, !site->faults.down[FAULTY_STORE]);
        shown += is_shown;
    }
    site->faults = (struct faults){0};
    SCOPED_FREE char *count = mem_printf("%d", shown);
    assert_reads(site, S "/events", "events.#", count);
}

static void a_side_may_be_a_refusal_a_tombstone_or_opaque(void **state)
{
    struct site *site = *state;

    assert_refused(site, site_call(site, "GET", S "/diff", NULL), 404, "no_state");
    write_state(site, STATE_OF(2, RESOURCE("a", WITH_ID("1"))));
    assert_reads(site, S "/diff", "from", "null");
    assert_int_equal(
        states_call(site, "POST", "/state/app", STATE_OF(1, RESOURCE("b", WITH_ID("1")))), 409);
    assert_reads(site, S "/diff?to=refusal:1", "changes.0.moved_from", "t.a");
    assert_member(site, "to.error", "stale_serial");
    assert_reads(site, S "/diff?to=refusal:1&address=t.a", "counts.resource.moved", "1");
    assert_refused(site, site_call(site, "GET", S "/diff?to=refusal:1&address=t.c", NULL), 404,
                   "no_resource");
    assert_int_equal(site_call(site, "DELETE", "/state/app", NULL), 200);
    assert_reads(site, S "/diff", "changes.0.action", "removed");
    /* After its refused write, this actor needs a lock to write what the server cannot read. */
    assert_int_equal(site_lock(site, "LOCK", "/state/app", "1"), 200);
    assert_int_equal(
        states_call(site, "POST", "/state/app?ID=1",
                    "{'serial':9,'lineage':'a','encrypted_data':'x','encryption_version':'v0'}"),
        200);
    assert_refused(site, site_call(site, "GET", S "/diff", NULL), 422, "opaque");
    assert_refused(site, site_call(site, "GET", S "/diff?from=9&to=1", NULL), 404, "no_version");
    assert_refused(site, site_call(site, "GET", S "/diff?to=x", NULL), 400, "bad_request");
}

static void changes_are_found_across_batches(void **state)
{
    struct site *site = *state;

    for (int serial = 1; serial <= 2; serial++) {
        SCOPED(buf) text = {0};

        buf_printf(&text,
                   "{'version':4,'serial':%d,'resources':[{'type':'t','name':'a','instances':[",
                   serial);
        for (int i = 7; i >= 0; i--) {
            buf_printf(&text, "{'index_key':%d,'attributes':{'pad':'%*s','n':%d}}%s", i, 500000, "",
                       serial * 10 + i, i > 0 ? "," : "]}]}");
        }
        write_state(site, buf_text(&text));
    }
    assert_reads(site, S "/diff/values", "changes.0.attributes.0.after", "20");
    assert_member(site, "changes.7.attributes.0.before", "17");
    assert_reads(site, S "/diff?limit=3", "changes.#", "3");
    assert_member(site, "counts.resource.changed", "8");
}

/* Every instance differs in its bytes, and many straddle the pieces that a body is unpacked in. */
static void a_large_state_that_was_reformatted_shows_its_one_change(void **state)
{
    struct site *site = *state;

    for (int serial = 1; serial <= 2; serial++) {
        SCOPED(buf) text = {0};

        buf_printf(&text,
                   "{'version':4,'serial':%d,'resources':[{'type':'t','name':'n','instances':[",
                   serial);
        for (int i = 0; i < 600; i++) {
            buf_printf(&text, "%s{'attributes':{'id':'%d',%*s'size':%d},'index_key':%d}",
                       i > 0 ? "," : "", i, 500 * serial, "", i == 444 ? serial : 0, i);
        }
        buf_add_text(&text, "]}]}");
        assert_int_equal(states_call(site, "POST", "/state/app", text.data), 200);
    }
    assert_reads(site, "/v1/states/app/-/diff", "changes.#", "1");
    assert_member(site, "changes.0.address", "t.n[444]");
}

#define DEPOSED(id) "{'deposed':'1a2b3c4d','attributes':{'id':'" id "'}}"
#define WITH_ARN(arn) "{'attributes':{'id':'web','arn':'" arn "'}}"

static void every_object_that_loses_its_instance_is_listed(void **state)
{
    static const struct {
        const char *before;
        const char *after;
        const char *untracked;
    } cases[] = {
        {RESOURCE("a", WITH_ID("1")), "", "[{'address':'t.a'}]"},
        {RESOURCE("a", WITH_ID("1")), RESOURCE("a", WITH_ID("2")),
         "[{'address':'t.a','replaced':true}]"},
        {RESOURCE("a", WITH_ARN("eu")), RESOURCE("a", WITH_ARN("us")),
         "[{'address':'t.a','replaced':true}]"},
        {RESOURCE("a", WITH_ID("web")), RESOURCE("a", WITH_ARN("eu")), "[]"},
        {RESOURCE("a", WITH_ID("1")), RESOURCE("b", WITH_ID("1")), "[]"},
        {RESOURCE("a", WITH_ID("1")), RESOURCE("a", WITH_ID("2") "," DEPOSED("1")), "[]"},
        {RESOURCE("a", WITH_ID("2") "," DEPOSED("1")), RESOURCE("a", WITH_ID("1")),
         "[{'address':'t.a','replaced':true}]"},
        {RESOURCE("a", KEYED("0", "1") "," KEYED("1", "2")), RESOURCE("a", KEYED("0", "2")),
         "[{'address':'t.a[0]','replaced':true}]"},
        {RESOURCE("a", KEYED("0", "1") "," KEYED("1", "2")), "",
         "[{'address':'t.a[0]'},{'address':'t.a[1]'}]"},
    };
    struct site *site = *state;

    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        SCOPED_FREE char *text =
            mem_printf("{'version':4,'serial':%zu,'lineage':'a','resources':[%s]}", i,
                       i % 2 == 0 ? cases[i / 2].before : cases[i / 2].after);
        SCOPED_FREE char *expected = states_json(cases[i / 2].untracked);

        write_state(site, text);
        if (i % 2 == 1) {
            assert_reads(site, S "/diff?limit=1", "untracked", expected);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_large_state_that_was_reformatted_shows_its_one_change),
        site_test(every_object_that_loses_its_instance_is_listed),
        site_test(paths_are_told_without_values),
        site_test(a_mark_on_either_side_masks_both),
        site_test(a_reveal_is_recorded_or_shows_nothing),
        site_test(a_side_may_be_a_refusal_a_tombstone_or_opaque),
        site_test(changes_are_found_across_batches),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
