#include "backend/tfstate/address.h"
#include "backend/tfstate/delta.h"
#include "base/file.h"
#include "tests/support/states.h"
#include "tests/support/unit.h"

static void split(const char *text, struct side *side)
{
    SCOPED_FREE char *json = states_json(text);
    struct error err;

    assert_int_equal(states_split(span_of(json), side, &err), ST_OK);
}

static void assert_addresses(const struct inventory *inventory, const char *expected)
{
    SCOPED(buf) list = {0};

    for (size_t i = 0; i < inventory->count; i++) {
        buf_printf(&list, "%s;", inventory->items[i].address);
    }
    assert_string_equal(buf_text(&list), expected);
}

static void assert_delta(const char *before, const char *after, const char *expected)
{
    SCOPED(side) old = {0};
    SCOPED(side) new = {0};
    SCOPED(delta) delta = {0};
    SCOPED(buf) list = {0};

    split(before, &old);
    split(after, &new);
    delta_between(&old.inventory, &new.inventory, &delta);
    for (size_t i = 0; i < delta.count; i++) {
        buf_printf(&list, "%s %s;", delta_action_name(delta.rows[i].action),
                   delta_item(&delta.rows[i])->address);
    }
    assert_string_equal(buf_text(&list), expected);
}

static void a_real_state_splits_the_same_a_byte_at_a_time(void **state)
{
    SCOPED(buf) json = {0};
    SCOPED(inventory) inventory = {0};
    struct splitter *splitter = splitter_new();
    struct error err;

    (void)state;
    assert_int_equal(file_read("tests/samples/tofu-1.11.5-rich.tfstate", 1 << 20, &json, &err),
                     ST_OK);
    for (size_t i = 0; i < json.len; i++) {
        splitter_add(splitter, span_slice(buf_span(&json), i, 1));
    }
    assert_int_equal(splitter_finish(splitter, &inventory, &err), ST_OK);
    splitter_free(splitter);
    assert_addresses(
        &inventory, "data.local_file.rd;local_file.f;local_sensitive_file.sf;"
                    "module.m[\"a\"].random_password.p;module.m[\"a\"].terraform_data.in;"
                    "module.m[\"b.c \\\"q\\\"\"].random_password.p;module.m[\"b.c "
                    "\\\"q\\\"\"].terraform_data.in;"
                    "output.html;output.pw;random_id.c[0];random_id.c[1];terraform_data.cbd[\"k\"];"
                    "terraform_data.cbd[\"k\"] (deposed object b25f28e3);terraform_data.fail;"
                    "terraform_data.nested;terraform_data.trig;");
    assert_int_equal(inventory.items[0].kind, ITEM_DATA);
    assert_string_equal(inventory.items[9].id, "R5w");
}

static void fields_come_in_any_order_and_in_format_3(void **state)
{
    SCOPED(side) current = {0};
    SCOPED(side) old = {0};

    (void)state;
    split("{'resources':[{'instances':[{'index_key':10},{'index_key':2}],'name':'n','type':'t',"
          "'mode':'data','module':'module.m'}],'version':4}",
          &current);
    assert_addresses(&current.inventory, "module.m.data.t.n[2];module.m.data.t.n[10];");
    split("{'modules':[{'resources':{'t.n.1':{'primary':{'attributes':{'id':'i'}},'deposed':[{}]}},"
          "'outputs':{'inner':{}},'path':['root','m']},"
          "{'path':['root'],'outputs':{'o':{}},'resources':{'data.t.d':{'primary':{}}}}],'version':"
          "3}",
          &old);
    assert_addresses(
        &old.inventory,
        "data.t.d;module.m.t.n[1];module.m.t.n[1] (deposed object 00000001);output.o;");
    assert_string_equal(old.inventory.items[1].id, "i");
}

static void marked_attributes_are_not_noted(void **state)
{
    SCOPED(side) side = {0};

    (void)state;
    split(STATE_OF(1,
                   RESOURCE("a", "{'attributes':{'id':'i','arn':'r','name':'n'},"
                                 "'sensitive_attributes':[[{'type':'get_attr','value':'name'}]]}")),
          &side);
    assert_string_equal(side.inventory.items[0].arn, "r");
    assert_string_equal(side.inventory.items[0].name, "");
}

#define ONE(instance) STATE_OF(1, RESOURCE("a", instance))

static void only_meaning_makes_a_change(void **state)
{
    (void)state;
    assert_delta(ONE("{'attributes':{'a':'<','b':[1,2]},'dependencies':['x','y']}"),
                 ONE("{'dependencies':['y','x'],'sensitive_attributes':[],\n"
                     "'attributes': {'b':[1, 2],'\\u0061':'\\u003c'}}"),
                 "");
    assert_delta(ONE("{'attributes':{'n':123456789012345678901234567890}}"),
                 ONE("{'attributes':{'n':123456789012345678901234567891}}"), "changed t.a;");
    assert_delta(ONE("{'attributes':{'b':[1,2]}}"), ONE("{'attributes':{'b':[2,1]}}"),
                 "changed t.a;");
}

static void a_move_needs_the_same_content_or_a_telling_id(void **state)
{
    (void)state;
    assert_delta(ONE(WITH_ID("1")), ONE(KEYED("0", "1")), "moved t.a[0];");
    assert_delta(ONE(WITH_ID("1")), STATE_OF(1, RESOURCE("b", "{'attributes':{'id':'1','x':1}}")),
                 "moved t.b;");
    assert_delta(ONE(WITH_ID("1")), STATE_OF(1, RESOURCE("b", WITH_ID("2"))),
                 "removed t.a;added t.b;");
    assert_delta(ONE(WITH_ID("none")),
                 STATE_OF(1, RESOURCE("b", "{'attributes':{'id':'none','x':1}}")),
                 "removed t.a;added t.b;");
}

static void an_address_covers_what_lies_within_it(void **state)
{
    static const struct {
        const char *typed;
        const char *item;
        bool covers;
    } cases[] = {
        {"t.a", "t.a[0]", true},
        {"t.a", "t.ab", false},
        {"t.a", "data.t.a", false},
        {"t.a", "module.m.t.a", false},
        {"t.a[1]", "t.a[10]", false},
        {"t.a[1]", "t.a[1] (deposed object 1)", true},
        {"t.a (deposed object 1)", "t.a", false},
        {"module.m", "module.m[\"k\"].module.n.t.a", true},
        {"module.m", "module.mm.t.a", false},
        {"module.m[0]", "module.m[1].t.a", false},
        {"t.a[\"\\u0041$${\t\"]", "t.a[\"A$${\\t\"]", true},
    };
    static const char *const bad[] = {"",         "t",     "t.",      "t.a[",    "t.a[k]",
                                      "t.a[\"k]", "t.a.b", "module.", "t.a[-1]", "t.a[\"\\"};
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(address) address = {0};

        assert_int_equal(address_parse(cases[i].typed, &address, &err), ST_OK);
        assert_int_equal(address_covers(&address, cases[i].item), cases[i].covers);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(address_parse(bad[i], &(struct address){0}, &err), ST_REFUSED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_state_splits_the_same_a_byte_at_a_time),
        cmocka_unit_test(fields_come_in_any_order_and_in_format_3),
        cmocka_unit_test(marked_attributes_are_not_noted),
        cmocka_unit_test(only_meaning_makes_a_change),
        cmocka_unit_test(a_move_needs_the_same_content_or_a_telling_id),
        cmocka_unit_test(an_address_covers_what_lies_within_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
