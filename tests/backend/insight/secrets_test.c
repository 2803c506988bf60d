/* Diff, contents, search and blame hide by one rule. */
#include "tests/support/states.h"
#include "tests/support/unit.h"

#define S "/v1/states/acme/app/-"
#define MARK(name) ",'sensitive_attributes':[[{'type':'get_attr','value':'" name "'}]]"
#define STATE(serial, outputs, resources)                                                          \
    "{'version':4,'serial':" #serial ",'lineage':'a','outputs':{" outputs                          \
    "},'resources':[" resources "]}"
#define HOLDER(value) RESOURCE("holder", "{'attributes':{'a':'" value "'}" MARK("a") "}")
#define COPY(attributes) RESOURCE("copy", "{'attributes':{" attributes "}}")

static void write_state(struct site *site, const char *state)
{
    assert_int_equal(states_call(site, "POST", "/state/acme/app", state), 200);
}

static void assert_no_view_shows(struct site *site, const char *text)
{
    static const char *const views[] = {
        S "/diff",
        S "/diff/values",
        S "/diff/values?from=0",
        S "/versions/2/resources?values=true",
        "/v1/search?q=t",
        S "/blame?address=t.copy",
    };

    for (size_t i = 0; i < COUNT_OF(views); i++) {
        assert_int_equal(site_call(site, "GET", views[i], NULL), 200);
        assert_null(strstr(buf_text(&site->answer.body), text));
    }
    assert_int_equal(site_call(site, "GET", "/state/acme/app", NULL), 200);
    assert_contains(buf_text(&site->answer.body), text);
}

static void a_copy_is_hidden_though_the_marked_instance_did_not_change(void **state)
{
    struct site *site = *state;

    write_state(site, STATE(1, "", HOLDER("hush<\\'one") "," COPY("")));
    write_state(site, STATE(2, "'url':{'value':'db://hush<\\'one@h'}",
                            HOLDER("hush<\\'one") "," COPY(
                                "'id':'x/"
                                "hush<\\'one','json':'{\\'k\\':\\'hush\\\\u003c\\\\\\'one\\'}','"
                                "open':'plain','tags':{'hush<\\'one':'v','k':'w'}")));
    assert_no_view_shows(site, "hush");
    assert_reads(site, S "/diff/values", "changes.1.attributes.2.after", "\"plain\"");
    assert_member(site, "changes.1.attributes.1.sensitive", "true");
    assert_member(site, "changes.1.attributes.3.path", "tags[\"(sensitive key 1)\"]");
    assert_member(site, "changes.1.attributes.4.after", "\"w\"");
    assert_int_equal(site_call(site, "POST", S "/diff/reveal", NULL), 200);
    assert_contains(buf_text(&site->answer.body), "x/hush");
    assert_int_equal(site_call(site, "GET", "/outputs/acme/app", NULL), 200);
    assert_contains(buf_text(&site->answer.body), "db://hush");
}

static void what_only_the_other_version_marks_is_hidden_in_a_diff(void **state)
{
    struct site *site = *state;

    write_state(site, STATE(1, "", HOLDER("hush-eight") "," HOLDER("seven77")));
    write_state(site, STATE(2, "", COPY("'a':'is hush-eight','b':'is seven77'")));
    assert_reads(site, S "/diff/values", "changes.0.attributes.0.sensitive", "true");
    assert_member(site, "changes.0.attributes.1.after", "\"is seven77\"");
    assert_null(strstr(buf_text(&site->answer.body), "hush"));
}

static void a_sensitive_output_hides_ids_and_for_each_keys(void **state)
{
    struct site *site = *state;

    write_state(site, STATE(1, "", ""));
    write_state(site, STATE(2, "'o':{'value':['hush-one','hush-two'],'sensitive':true}",
                            RESOURCE("copy", KEYED("'hush-one'", "i-1") "," KEYED("'hush-two'",
                                                                                  "hush-two"))));
    assert_no_view_shows(site, "hush");
    assert_int_equal(site_call(site, "GET", S "/diff?address=t.copy[%22hush-on%22]", NULL), 404);
    assert_null(strstr(buf_text(&site->answer.body), "hush-one"));
    assert_reads(site, "/v1/search?q=hush", "resources.#", "0");
    assert_reads(site, "/v1/search?q=t.copy", "resources.#", "2");
    assert_reads(site, "/v1/search?q=i-1", "resources.0.address", "t.copy[\"(sensitive key 1)\"]");
}

/* Helm's copy is the YAML converted to JSON, so it does not contain the marked text. */
static void secret_names_and_helms_copy_of_its_values_are_hidden(void **state)
{
    struct site *site = *state;

    write_state(site, STATE(1, "", ""));
    write_state(
        site,
        STATE(2, "'api_token':{'value':'hush'}",
              RESOURCE("copy",
                       "{'attributes':{'db':[{'adminPassword':'hush','password_length':16}],'"
                       "metadata':[{'revision':2,'values':'{\\'auth\\':\\'hush\\'}'}],'private_key'"
                       ":'hush','values':['auth: hush\\n']}" MARK("values") "}")));
    assert_no_view_shows(site, "hush");
    assert_reads(site, S "/diff/values", "changes.1.attributes.1.after", "16");
    assert_member(site, "changes.1.attributes.2.path", "metadata[0].revision");
}

#define OBJECT(type, alias, attributes)                                                            \
    "{'mode':'managed','type':'" type "','name':'n','provider':'provider[\\'r/h/p\\']" alias       \
    "','instances':[{'attributes':{" attributes "}}]}"
#define PAIR(count, first, second)                                                                 \
    {                                                                                              \
#count, STATE(1, "", first), STATE(1, "", second)                                          \
    }
#define TWICE(count, object) PAIR(count, object, object)

static void only_the_same_object_is_a_duplicate(void **state)
{
    static const char *const cases[][3] = {
        TWICE(1, OBJECT("t", "", "'id':'vpc-0a1b2c3d'")),
        TWICE(1, OBJECT("t", "", "'id':'web','name':'web','project':'p'")),
        PAIR(1, OBJECT("t", "", "'id':'web','arn':'arn:1:web'"),
             OBJECT("t", ".west", "'id':'web','arn':'arn:1:web'")),
        TWICE(0, OBJECT("random_password", "", "'id':'none'")),
        TWICE(0, OBJECT("random_integer", "", "'id':'7'")),
        TWICE(0, OBJECT("t", "", "'id':'-','project':'p'")),
        TWICE(0, OBJECT("t", "", "'id':'role:s3','name':'s3'")),
        TWICE(0, "{'mode':'data','type':'t','name':'n','instances':[" WITH_ID("vpc-01") "]}"),
        PAIR(0, OBJECT("t", "", "'id':'web','arn':'arn:1:web'"),
             OBJECT("t", "", "'id':'web','arn':'arn:2:web'")),
        PAIR(0, OBJECT("t", "", "'id':'db1','region':'a'"),
             OBJECT("t", "", "'id':'db1','region':'b'")),
        PAIR(0, OBJECT("t", "", "'id':'db1'"), OBJECT("t", ".west", "'id':'db1'")),
        PAIR(0, OBJECT("t", "", "'id':'n/a1','metadata':[{'uid':'1'}]"),
             OBJECT("t", "", "'id':'n/a1','metadata':[{'uid':'2'}]")),
    };
    struct site *site = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FREE char *first = mem_printf("/state/a%zu", i);
        SCOPED_FREE char *second = mem_printf("/state/b%zu", i);

        assert_int_equal(states_call(site, "POST", first, cases[i][1]), 200);
        assert_int_equal(states_call(site, "POST", second, cases[i][2]), 200);
        assert_reads(site, "/v1/duplicates", "duplicates.#", cases[i][0]);
        assert_int_equal(site_call(site, "DELETE", first, NULL), 200);
        assert_int_equal(site_call(site, "DELETE", second, NULL), 200);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_copy_is_hidden_though_the_marked_instance_did_not_change),
        site_test(what_only_the_other_version_marks_is_hidden_in_a_diff),
        site_test(a_sensitive_output_hides_ids_and_for_each_keys),
        site_test(secret_names_and_helms_copy_of_its_values_are_hidden),
        site_test(only_the_same_object_is_a_duplicate),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
