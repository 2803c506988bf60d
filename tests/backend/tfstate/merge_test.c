#include "backend/tfstate/merge.h"
#include "tests/support/states.h"
#include "tests/support/unit.h"

#define A RESOURCE("a", WITH_ID("1"))
#define A9 RESOURCE("a", WITH_ID("9"))
#define B RESOURCE("b", WITH_ID("2"))
#define B1 RESOURCE("b", WITH_ID("1"))
#define C RESOURCE("c", WITH_ID("3"))
#define C1 RESOURCE("c", WITH_ID("1"))
#define DATA(id) "{'mode':'data','type':'t','name':'d','instances':[" WITH_ID(id) "]}"
#define OF(resources) STATE_OF(1, resources)
#define WITH(outputs) "{'version':4,'serial':1" outputs "}"
#define X KEYED("0", "x")
#define Y KEYED("1", "y")
#define Z KEYED("2", "z")

struct example {
    const char *base; /* NULL for no state. */
    const char *ours;
    const char *theirs;
    const char *outcome;   /* The new state, byte for byte; or a part of the refusal. */
    const char *conflicts; /* Their addresses, each with a space after it. */
    const char *scope;
    const char *for_ours;
    const char *for_theirs;
};

/* clang-format off */
static const struct example examples[] = {
    /* Removals at each place of a list. */
    {OF(A "," B "," C), OF(A " , " B " , " C), OF(B "," C), OF(B " , " C), .conflicts = ""},
    {OF(A "," B "," C), OF(A " , " B " , " C), OF(A "," C), OF(A " , " C), .conflicts = ""},
    {OF(A "," B), OF(A " , " B), OF(C), OF(C), .conflicts = ""},
    {OF(RESOURCE("a", X "," Y)), OF(RESOURCE("a", X "," Y)), OF(RESOURCE("a", Y "," Z)), OF(RESOURCE("a", Y "," Z)), .conflicts = ""},
    /* Outputs, also where the list is null or missing. */
    {NULL, WITH(""), WITH(",'outputs':{'a':{'value':1}},'resources':[" A "]"), WITH(",'outputs':{'a':{'value':1}},'resources':[" A "]"), .conflicts = ""},
    {NULL, WITH(",'outputs':null"), WITH(",'outputs':{'\\u0061' : {'value':1}}"), WITH(",'outputs':{'\\u0061' : {'value':1}}"), .conflicts = ""},
    {OF(DATA("1")), OF(DATA("1")), OF(DATA("2") "," A), OF(DATA("1") "," A), .conflicts = ""},
    /* A scope, and sides that are no state. */
    {OF(A "," DATA("1")), OF(A "," DATA("1")), NULL, OF(A), "", .scope = "data.t.d"},
    {NULL, OF(C), OF(A "," B), OF(C "," B), "", .scope = "t.b"},
    {NULL, OF(B1), OF(A), OF(B1), "t.a ", .scope = "t.a"},
    {NULL, NULL, OF(A "," B), "{'version':4,'serial':1,'lineage':'new','outputs':{},'resources':[" B "]}", "", .scope = "t.b"},
    /* One object at two addresses. */
    {OF(A), OF(A "," B), OF(C1), OF(B "," C1), .conflicts = ""},
    {OF(A), OF(B1), OF(C1), OF(B1), .conflicts = "t.b t.c "},
    {OF(A), OF(B1), OF(C1), OF(C1), "t.b t.c ", .for_theirs = "t.c"},
    {OF(A), OF(B1), OF(C1), OF(B1 "," C1), "t.b t.c ", .for_ours = "t.b", .for_theirs = "t.c"},
    {OF(A), OF(B1), OF(A9), OF(B1 "," A9), "t.a ", .for_theirs = "t.a"},
    /* An instance goes with its deposed objects. */
    {OF(A), OF(RESOURCE("a", WITH_ID("8") ",{'deposed':'d','attributes':{'id':'1'}}")), OF(A9), OF(A9), "t.a ", .for_theirs = "t.a"},
    /* A resource has one kind of key. */
    {OF(""), OF(A), OF(RESOURCE("a", X)), OF(A), .conflicts = "t.a t.a[0] "},
    {OF(""), OF(A), OF(RESOURCE("a", X)), OF(RESOURCE("a", X)), "t.a t.a[0] ", .for_theirs = "t.a[0]"},
    {OF(""), OF(A), OF(RESOURCE("a", X)), "had count then", .for_ours = "t.a", .for_theirs = "t.a[0]"},
    /* The longer address decides. */
    {OF(""), OF(RESOURCE("a", X "," Y)), OF(RESOURCE("a", KEYED("0", "p") "," KEYED("1", "q"))), OF(RESOURCE("a", KEYED("0", "p") "," Y)),
     "t.a[0] t.a[1] ", .for_ours = "t.a[1]", .for_theirs = "t.a"},
    {OF(""), OF(A), OF(A9), "no conflict at t.b", .for_ours = "t.b"},
    {OF(""), OF(A), OF(A9), "both ours and theirs", .for_ours = "t.a", .for_theirs = "t.a"},
    {"{'version':3,'serial':1,'modules':[]}", OF(A), OF(B), OF(A "," B), .conflicts = ""},
    {NULL, OF(A), "{'version':3,'serial':1,'modules':[]}", .outcome = "format 4"},
};
/* clang-format on */

static struct split_state split_into(const char *text, struct side *side)
{
    SCOPED_FREE char *json = states_json(text != NULL ? text : "");
    struct error err;

    assert_true(text == NULL || states_split(span_of(json), side, &err) == ST_OK);
    return text != NULL ? side_state(side) : (struct split_state){0};
}

static void check_example(const struct example *example)
{
    SCOPED(side) base = {0};
    SCOPED(side) ours = {0};
    SCOPED(side) theirs = {0};
    SCOPED(side) result = {0};
    SCOPED(address) scope = {0};
    SCOPED(secrets) secrets = {0};
    SCOPED(merge_conflicts) conflicts = {0};
    SCOPED(buf) found = {0};
    SCOPED(buf) addresses = {0};
    SCOPED_FREE char *expected = states_json(example->outcome);
    struct merge_choice choices[2] = {0};
    struct merge_request request = {split_into(example->base, &base),
                                    split_into(example->ours, &ours),
                                    split_into(example->theirs, &theirs),
                                    .choices = choices,
                                    .lineage = "new",
                                    .secrets = &secrets};
    struct error err;

    if (example->scope != NULL) {
        assert_int_equal(address_parse(example->scope, &scope, &err), ST_OK);
        request.scope = &scope;
    }
    for (enum merge_side side = MERGE_OURS; side <= MERGE_THEIRS; side++) {
        const char *text = side == MERGE_OURS ? example->for_ours : example->for_theirs;

        if (text != NULL) {
            choices[request.choice_count].side = side;
            assert_int_equal(address_parse(text, &choices[request.choice_count++].address, &err),
                             ST_OK);
        }
    }
    enum status status = merge_states(&request, &result.body, &result.inventory, &conflicts, &err);
    address_release(&choices[0].address);
    address_release(&choices[1].address);
    if (example->conflicts == NULL) {
        assert_int_equal(status, ST_REFUSED);
        assert_contains(err.message, expected);
        return;
    }
    assert_string_equal(status == ST_OK ? "" : err.message, "");
    body_add_to(result.body, &found);
    assert_string_equal(buf_text(&found), expected);
    for (size_t i = 0; i < conflicts.count; i++) {
        buf_printf(&addresses, "%s ", conflicts.items[i].address);
    }
    assert_string_equal(buf_text(&addresses), example->conflicts);
    assert_int_equal(conflicts.undecided, request.choice_count > 0 ? 0 : conflicts.count);
}

static void each_example_gives_its_bytes_and_conflicts(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        check_example(&examples[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_example_gives_its_bytes_and_conflicts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
