/* Diff, contents, search and blame hide by one rule. */
#include "backend/journal/journal.h"
#include "backend/ledger/follow.h"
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

static void set_variable(struct site *site, const char *value)
{
    SCOPED_FREE char *edit =
        mem_printf("{'variables':[{'key':'k','sensitive':true,'value':'%s'}]}", value);

    assert_int_equal(states_call(site, "POST", S "/workspace", edit), 200);
}

static void write_copies(struct site *site)
{
    site_add_key(site);
    write_state(site, STATE(1, "", ""));
    write_state(site, STATE(2, "", RESOURCE("copy", KEYED("'hush-one'", "hush-one"))));
}

static void the_index_hides_a_variable_as_soon_as_it_is_sensitive(void **state)
{
    struct site *site = *state;

    write_copies(site);
    assert_reads(site, "/v1/search?q=hush", "resources.#", "1");
    assert_reads(site, S "/blame?address=t.copy", "versions.0.instances.0.address",
                 "t.copy[\"hush-one\"]");
    set_variable(site, "hush-one");
    assert_no_view_shows(site, "hush");
    assert_reads(site, "/v1/search?q=hush", "resources.#", "0");
}

/* Replaces the variables as the released program does, which keeps no digests. */
static void set_variable_without_digests(struct site *site, const char *value)
{
    struct journals *journals = ledger_journals(site->node.ledger);
    SCOPED(entry) head = {0};
    SCOPED(entry) appended = {0};
    SCOPED_FREE char *text =
        mem_printf("{\"variables\":[{\"key\":\"k\",\"sensitive\":true,\"value\":\"%s\"}]}", value);
    SCOPED_BODY *body = body_of_bytes(span_of(text));
    struct error err;

    assert_int_equal(journal_head(journals, WORKSPACES_JOURNAL, &head, &err), ST_OK);
    json_auto_t *fields =
        json_pack("{ss ss s{s{} sI}}", "kind", kind_table[KIND_WORKSPACE_CHANGE].name, "workspace",
                  "acme/app", "row", "settings", "variables_at", (json_int_t)head.number + 1);
    assert_int_equal(
        journal_append(journals, WORKSPACES_JOURNAL, &head, fields, body, &appended, &err), ST_OK);
}

static void a_value_that_the_released_program_replaced_stays_hidden(void **state)
{
    struct site *site = *state;

    write_copies(site);
    set_variable_without_digests(site, "hush-one");
    set_variable_without_digests(site, "second value");
    set_variable_without_digests(site, "third value");
    assert_no_view_shows(site, "hush");

    set_variable(site, "fourth value");
    assert_int_equal(site_call(site, "POST", S "/workspace/purge", "{\"reason\":\"r\"}"), 200);
    assert_member(site, "entries.#", "3");
    site_restart(site);
    assert_no_view_shows(site, "hush");
}

static void a_deleted_workspaces_variables_stay_hidden_in_its_history(void **state)
{
    struct site *site = *state;

    write_copies(site);
    set_variable(site, "hush-one");
    assert_in_range(site_call(site, "DELETE", "/api/v2/organizations/acme/workspaces/app", NULL),
                    200, 204);
    assert_reads(site, S "/diff/values?from=1&to=2", "changes.0.address",
                 "t.copy[\"(sensitive key 1)\"]");
    assert_null(strstr(buf_text(&site->answer.body), "hush"));
}

static void restore_hides_keys_in_its_warnings_and_hints(void **state)
{
    struct site *site = *state;

    write_state(site, STATE(1, "'o':{'value':'hush-one','sensitive':true}",
                            RESOURCE("copy", KEYED("'hush-one'", "i-1"))));
    write_state(site, STATE(2, "", RESOURCE("copy", KEYED("'hush-one'", "i-2"))));
    assert_int_equal(
        states_call(site, "POST", S "/restore", "{'address':'t.copy','version':1,'dry_run':true}"),
        200);
    assert_member(site, "untracked.0.address", "t.copy[\"(sensitive key 1)\"]");
    assert_null(strstr(buf_text(&site->answer.body), "hush"));
    assert_refused(
        site,
        states_call(site, "POST", S "/restore", "{'address':'t.copy[\\'hush-on\\']','version':1}"),
        404, "no_resource");
    assert_null(strstr(buf_text(&site->answer.body), "hush-one"));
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
        site_test(the_index_hides_a_variable_as_soon_as_it_is_sensitive),
        site_test(a_value_that_the_released_program_replaced_stays_hidden),
        site_test(a_deleted_workspaces_variables_stay_hidden_in_its_history),
        site_test(restore_hides_keys_in_its_warnings_and_hints),
        site_test(only_the_same_object_is_a_duplicate),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
