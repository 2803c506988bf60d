#include "tests/support/states.h"
#include "tests/support/unit.h"

#define S "/v1/states/app/-"
#define A RESOURCE("a", WITH_ID("1"))
#define B RESOURCE("b", WITH_ID("2"))
#define A01 RESOURCE("a", KEYED("0", "x") "," KEYED("1", "y"))
#define IN_MODULE(module)                                                                          \
    "{'module':'" module "','type':'t','name':'a','instances':[" WITH_ID("1") "]}"
#define BY(provider, instances)                                                                    \
    "{'type':'t','name':'a','provider':'" provider "','instances':[" instances "]}"

struct example {
    const char *source;
    const char *head;
    const char *address;
    const char *outcome; /* The new state, byte for byte; or a part of the refusal. */
};

/* clang-format off */
static const struct example restored[] = {
    {STATE_OF(1, A "," B), STATE_OF(9, " " B " "), "t.a", STATE_OF(10, " " B "," A " ")},
    {STATE_OF(1, A "," B), STATE_OF(2, ""), "t.b", STATE_OF(3, B)},
    {STATE_OF(1, A), "{'version':4,'serial':2,'lineage':'a','resources':null}", "t.a", STATE_OF(3, A)},
    {STATE_OF(1, A), "{'version':4,'serial':2,'lineage':'a'}", "t.a", "{'version':4,'serial':3,'resources':[" A "],'lineage':'a'}"},
    {STATE_OF(1, A), STATE_OF(2, RESOURCE("a", "") "," B), "t.a", STATE_OF(3, A "," B)},
    {STATE_OF(1, A), STATE_OF(2, BY("other", WITH_ID("9"))), "t.a", STATE_OF(3, A)},
    {STATE_OF(1, A01), STATE_OF(2, B), "t.a[1]", STATE_OF(3, B "," RESOURCE("a", KEYED("1", "y")))},
    {STATE_OF(1, A01), STATE_OF(2, RESOURCE("a", KEYED("2", "z") "," KEYED("1", "new"))), "t.a",
     STATE_OF(3, RESOURCE("a", KEYED("2", "z") "," KEYED("1", "y") "," KEYED("0", "x")))},
    {STATE_OF(1, IN_MODULE("module.m[0]") "," IN_MODULE("module.mm") "," IN_MODULE("module.m[1].module.n")), STATE_OF(2, ""), "module.m",
     STATE_OF(3, IN_MODULE("module.m[0]") "," IN_MODULE("module.m[1].module.n"))},
};

static const struct example refused[] = {
    {STATE_OF(1, A), STATE_OF(2, ""), "t.b", "no_resource"},
    {STATE_OF(1, A), STATE_OF(2, A), "t.a", "already"},
    {STATE_OF(1, A), STATE_OF(2, ""), "t", "not an address"},
    {STATE_OF(1, A01), STATE_OF(2, RESOURCE("a", KEYED("'k'", "z"))), "t.a", "had count then, and has for_each now"},
    {STATE_OF(1, A01), STATE_OF(2, BY("other", KEYED("1", "y"))), "t.a[0]", "another provider"},
    {STATE_OF(1, A), STATE_OF(2, RESOURCE("a", WITH_ID("9") ",{'deposed':'d','attributes':{'id':'1'}}")), "t.a", "destroy as deposed"},
    {STATE_OF(1, B), STATE_OF(2, BY("provider[x]", WITH_ID("9"))), "t.b", "0.12"},
    {STATE_OF(1, A "," A), STATE_OF(2, ""), "t.a", "twice"},
    {"{'version':4,'serial':1,'resources':[" A "]}", STATE_OF(2, ""), "t.a", "lineage_mismatch"},
    {"{'version':3,'serial':1,'lineage':'a'}", STATE_OF(2, ""), "t.a", "format 4"},
    {STATE_OF(1, A), "{'serial':2,'lineage':'a','encrypted_data':'x'}", "t.a", "opaque"},
};
/* clang-format on */

/* Returns the status of the restore, and leaves the state in `after`. */
static unsigned try_example(struct site *site, const struct example *example, size_t number,
                            struct buf *reply, struct buf *after)
{
    SCOPED_FREE char *target = mem_printf("/state/s%zu", number);
    SCOPED_FREE char *route = mem_printf("/v1/states/s%zu/-/restore", number);
    SCOPED_FREE char *body = mem_printf("{'address':'%s','version':1}", example->address);

    assert_int_equal(states_call(site, "POST", target, example->source), 200);
    assert_int_equal(states_call(site, "POST", target, example->head), 200);

    unsigned status = states_call(site, "POST", route, body);
    buf_add(reply, buf_span(&site->answer.body));
    assert_int_equal(site_call(site, "GET", target, NULL), 200);
    buf_add(after, buf_span(&site->answer.body));
    return status;
}

static void every_other_byte_is_left_alone(void **state)
{
    for (size_t i = 0; i < COUNT_OF(restored); i++) {
        SCOPED_FREE char *expected = states_json(restored[i].outcome);
        SCOPED(buf) reply = {0};
        SCOPED(buf) after = {0};

        assert_int_equal(try_example(*state, &restored[i], i, &reply, &after), 200);
        assert_string_equal(buf_text(&after), expected);
    }
}

static void what_cannot_work_is_refused(void **state)
{
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        SCOPED_FREE char *head = states_json(refused[i].head);
        SCOPED(buf) reply = {0};
        SCOPED(buf) after = {0};

        assert_in_range(try_example(*state, &refused[i], i, &reply, &after), 400, 422);
        assert_contains(buf_text(&reply), refused[i].outcome);
        assert_string_equal(buf_text(&after), head);
    }
}

#define FROM_REFUSAL(more) "{'address':'t.a','refusal':1" more "}"

static void it_is_previewed_guarded_and_recorded(void **state)
{
    struct site *site = *state;

    assert_int_equal(
        states_call(site, "POST", "/state/app", STATE_OF(5, RESOURCE("b", WITH_ID("1")))), 200);
    assert_int_equal(states_call(site, "POST", "/state/app", STATE_OF(1, A)), 409);
    assert_int_equal(site_lock(site, "LOCK", "/state/app", "L"), 200);
    assert_int_equal(states_call(site, "POST", S "/restore", FROM_REFUSAL(",'dry_run':true")), 200);
    assert_member(site, "changes.0.action", "added");
    assert_contains(site_member(site, "warnings.0").text, "has moved to t.b");
    assert_refused(site, states_call(site, "POST", S "/restore", FROM_REFUSAL("")), 423, "locked");
    assert_int_equal(site_lock(site, "UNLOCK", "/state/app", "L"), 200);
    assert_refused(site, states_call(site, "POST", S "/restore", FROM_REFUSAL(",'dry_run':'yes'")),
                   400, "bad_request");
    assert_refused(site, states_call(site, "POST", S "/restore", FROM_REFUSAL(",'expect':2")), 409,
                   "head_moved");
    assert_int_equal(states_call(site, "POST", S "/restore", FROM_REFUSAL(",'expect':1")), 200);
    assert_member(site, "kind", "restore");
    assert_member(site, "resource", "t.a");
    assert_member(site, "from_refusal", "1");
    assert_member(site, "resources", "2");
    assert_int_equal(site_call(site, "DELETE", "/state/app", NULL), 200);
    assert_refused(site, states_call(site, "POST", S "/restore", FROM_REFUSAL("")), 404,
                   "no_state");
}

static void a_second_address_for_one_object_is_warned_of(void **state)
{
    /* clang-format off */
    static const struct example examples[] = {
        {STATE_OF(1, A01), STATE_OF(2, RESOURCE("a", KEYED("0", "y"))), "t.a[1]", "t.a[1] and t.a[0]"},
        {STATE_OF(1, A), STATE_OF(2, RESOURCE("a", WITH_ID("9")) "," RESOURCE("b", WITH_ID("1"))), "t.a", "t.a and t.b"},
        {STATE_OF(1, A01), STATE_OF(2, RESOURCE("a", KEYED("0", "y"))), "t.a", NULL},
        {STATE_OF(1, A "," RESOURCE("b", WITH_ID("1"))), STATE_OF(2, RESOURCE("b", WITH_ID("1"))), "t.a", NULL},
    };
    /* clang-format on */
    struct site *site = *state;

    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        SCOPED_FREE char *target = mem_printf("/state/s%zu", i);
        SCOPED_FREE char *route = mem_printf("/v1/states/s%zu/-/restore", i);
        SCOPED_FREE char *body =
            mem_printf("{'address':'%s','version':1,'dry_run':true}", examples[i].address);

        assert_int_equal(states_call(site, "POST", target, examples[i].source), 200);
        assert_int_equal(states_call(site, "POST", target, examples[i].head), 200);
        assert_int_equal(states_call(site, "POST", route, body), 200);
        if (examples[i].outcome != NULL) {
            assert_contains(buf_text(&site->answer.body), examples[i].outcome);
        } else {
            assert_null(strstr(buf_text(&site->answer.body), "one object"));
        }
    }
}

static void a_part_of_a_refusal_does_not_settle_it(void **state)
{
    struct site *site = *state;

    assert_int_equal(states_call(site, "POST", "/state/app", STATE_OF(5, "")), 200);
    assert_int_equal(states_call(site, "POST", "/state/app", STATE_OF(1, A "," B)), 409);
    assert_int_equal(states_call(site, "POST", S "/restore", FROM_REFUSAL("")), 200);
    assert_int_equal(site_call(site, "GET", S "/why", NULL), 200);
    assert_null(strstr(buf_text(&site->answer.body), "Nothing is left"));
    assert_contains(buf_text(&site->answer.body), "tfledger diff --refusal 1 app");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(every_other_byte_is_left_alone),
        site_test(what_cannot_work_is_refused),
        site_test(it_is_previewed_guarded_and_recorded),
        site_test(a_second_address_for_one_object_is_warned_of),
        site_test(a_part_of_a_refusal_does_not_settle_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
