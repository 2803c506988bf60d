#include <string.h>

#include "base/text.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

/* JSON here has ' for a quotation mark, and ` for an escaped one. */
static char *to_json(const char *text)
{
    struct buf json = {0};

    for (; *text != '\0'; text++) {
        buf_add(&json, *text == '\''  ? SPAN("\"")
                       : *text == '`' ? SPAN("\\\"")
                                      : (struct span){text, 1});
    }
    return buf_detach(&json);
}

static unsigned post(struct site *site, const char *target, const char *text)
{
    SCOPED_FREE char *body = to_json(text);

    return site_call(site, "POST", target, body);
}

static unsigned act(struct site *site, const char *name, const char *action, const char *text)
{
    SCOPED_FREE char *target = mem_printf("/v1/states/%s/-/%s", name, action);

    return post(site, target, text);
}

static unsigned move(struct site *site, const char *from, const char *address, const char *to,
                     const char *as)
{
    SCOPED_FREE char *text = mem_printf("{'address':'%s','to':'%s','as':'%s'}", address, to, as);

    return act(site, from, "move", text);
}

static void write_state(struct site *site, const char *name, int serial, const char *resources)
{
    SCOPED_FREE char *target = mem_printf("/state/%s", name);
    SCOPED_FREE char *text = mem_printf(
        "{'version':4,'terraform_version':'1.9.0','serial':%d,'lineage':'%s','outputs':{'o':{'"
        "value':1}},'resources':[%s],'check_results':[{'config_addr':'module.net.t.vpc'}]}",
        serial, name, resources);

    assert_int_equal(post(site, target, text), 200);
}

#define assert_says(site, path, part) assert_non_null(strstr(site_member(site, path).text, part))

#define P "provider[`r/h/t`]"
#define RESOURCE(name, provider, instances)                                                        \
    "'mode':'managed','type':'t','name':'" name "','provider':'" provider                          \
    "','instances':[" instances "]}"

/* clang-format off */
static const char stack[] =
    "{" RESOURCE("key", P, "{'attributes':{'id':'k-1'}}") ","
    "{" RESOURCE("list", P, "{'index_key':0,'attributes':{'id':'l-0'}},{'index_key':1,'attributes':{'id':'l-1'}}") ","
    "{" RESOURCE("web", P, "{'attributes':{'id':'w-1'},'dependencies':['module.net.t.vpc']}") ","
    "{'module':'module.network'," RESOURCE("other", P, "{'attributes':{'id':'o-1'}}") ","
    "{'module':'module.net','mode':'data','type':'t','name':'zone','provider':'" P ".west','instances':[{'attributes':{}}]},"
    "{'module':'module.net'," RESOURCE("vpc", "module.net." P,
        "{'attributes':{'id':'v-2','n':1.10,'pw':'hunter2-secret'},'private':'eA==',"
        "'sensitive_attributes':[[{'type':'get_attr','value':'pw'}]],'dependencies':['module.net.data.t.zone','module.network.t.other','t.key']},"
        "{'deposed':'00aa','attributes':{'id':'v-1'}}") ","
    "{'module':'module.net.module.sub[`a.b]`]'," RESOURCE("subnet", "",
        "{'index_key':'hunter2-secret','provider':'module.net." P ".by[`x`]','attributes':{'id':'s-1'},'dependencies':['module.net.t.vpc']}");
/* clang-format on */

static void module_moves_whole_under_a_new_name(void **state)
{
    struct site *site = *state;

    write_state(site, "a", 1, stack);
    assert_int_equal(
        act(site, "a", "move",
            "{'address':'module.net','to':'b','as':'module.x[0].module.y','dry_run':true}"),
        200);
    assert_member(site, "from.counts.resource.removed", "3");
    assert_member(site, "from.untracked.#", "0");
    assert_member(site, "to.counts.resource.added", "3");
    assert_member(site, "to.counts.data.added", "1");
    assert_member(site, "warnings.#", "3");
    assert_says(site, "warnings.0", "nothing in b uses provider[\"r/h/t\"].west yet");
    assert_says(site, "warnings.1", "depends on module.network.t.other, t.key in a");
    assert_says(site, "warnings.2", "needed by t.web in a");
    assert_null(strstr(buf_text(&site->answer.body), "hunter2"));
    assert_int_equal(site_call(site, "GET", "/state/b", NULL), 404);

    assert_int_equal(move(site, "a", "module.net", "b", "module.x[0].module.y"), 200);
    assert_member(site, "undo", "tfledger move b 'module.x[0].module.y' a --as module.net");
    site_switch(site);
    assert_reads(site, "/state/a", "resources.#", "4");
    assert_member(site, "serial", "2");
    assert_member(site, "outputs.o.value", "1");
    assert_member(site, "check_results.#", "1");
    assert_reads(site, "/state/b", "resources.#", "3");
    assert_int_equal(strlen(site_member(site, "lineage").text), 36);
    assert_member(site, "terraform_version", "1.9.0");
    assert_member(site, "resources.0.provider", "provider[\"r/h/t\"].west");
    assert_member(site, "resources.1.module", "module.x[0].module.y.module.sub[\"a.b]\"]");
    assert_member(site, "resources.1.instances.0.provider",
                  "module.x.module.y.provider[\"r/h/t\"].by[\"x\"]");
    assert_member(site, "resources.1.instances.0.dependencies.0", "module.x.module.y.t.vpc");
    assert_member(site, "resources.2.provider", "module.x.module.y.provider[\"r/h/t\"]");
    assert_member(site, "resources.2.instances.0.dependencies.1", "module.network.t.other");
    assert_member(site, "resources.2.instances.0.sensitive_attributes.0.0.value", "pw");
    assert_member(site, "resources.2.instances.1.deposed", "00aa");
    assert_non_null(strstr(buf_text(&site->answer.body), "\"n\":1.10,"));

    assert_int_equal(move(site, "b", "module.x[0].module.y", "a", "module.net"), 200);
    assert_reads(site, "/v1/states/a/-/diff?from=1&to=head", "changes.#", "0");
    assert_reads(site, "/state/b", "resources.#", "0");
}

static void instance_gains_changes_or_loses_its_key(void **state)
{
    struct site *site = *state;

    write_state(site, "a", 1, stack);
    assert_int_equal(move(site, "a", "t.list[1]", "b", "module.m.t.one"), 200);
    assert_int_equal(move(site, "a", "module.net.t.vpc", "b", "t.z[`q\\\\`$${`]"), 200);
    assert_int_equal(move(site, "a", "t.list[0]", "b", "t.z[`r`]"), 409);
    assert_says(site, "message", "another provider");
    assert_int_equal(move(site, "a", "t.list[0]", "b", "t.y[7]"), 200);
    assert_refused(site, move(site, "a", "t.key", "b", "t.y[`r`]"), 409, "not_movable");
    assert_int_equal(move(site, "a", "t.key", "b", "t.y[8]"), 200);

    assert_reads(site, "/state/b", "resources.0.module", "module.m");
    assert_member(site, "resources.0.instances.0.attributes.id", "l-1");
    assert_member(site, "resources.0.instances.0.index_key", "(none)");
    assert_member(site, "resources.1.module", "(none)");
    assert_member(site, "resources.1.instances.0.index_key", "q\"${");
    assert_member(site, "resources.1.instances.1.index_key", "q\"${");
    assert_member(site, "resources.2.instances.1.index_key", "8");
}

static void dependency_never_names_another_resource(void **state)
{
    struct site *site = *state;

    write_state(site, "a", 1, stack);
    write_state(site, "b", 1,
                "{" RESOURCE("key", P, "{'attributes':{'id':'k-9'}}") ",{" RESOURCE(
                    "twin", P, "{'attributes':{'id':'v-2'}}"));
    assert_int_equal(
        act(site, "a", "move", "{'address':'module.net.t.vpc','to':'b','dry_run':true}"), 200);
    assert_says(site, "warnings.1", "same objects, at t.twin");
    assert_int_equal(move(site, "a", "module.net.t.vpc", "b", "module.network.t.other"), 200);
    assert_reads(site, "/state/b", "resources.2.instances.0.dependencies.#", "1");
    assert_member(site, "resources.2.instances.0.dependencies.0", "module.net.data.t.zone");
    assert_member(site, "lineage", "b");
}

static void refused_move_changes_nothing(void **state)
{
    struct site *site = *state;
    const char *const cases[][5] = {
        {"t.key", "b", "t.key", "not_movable", "t.key is in the other state already"},
        {"module.network", "b", "module.net", "not_movable", "already"},
        {"t.list", "c", "t.list[0]", "not_movable", "t.list[0] has a key"},
        {"module.net.module.sub", "c", "module.s[0]", "not_movable", "has a key"},
        {"t.key", "c", "u.key", "bad_request", "same type"},
        {"t.key", "c", "data.t.key", "bad_request", "same type"},
        {"t.key", "c", "module.m", "bad_request", "same type"},
        {"output.o", "c", "output.o", "bad_request", "an output"},
        {"module.net.t.vpc (deposed object 00aa)", "c", "t.x", "bad_request", "deposed"},
        {"t.kye", "c", "t.kye", "no_resource", "t.key"},
        {"t.key", "a", "t.new", "bad_request", "moved"},
        {"t.key", "c//d", "t.key", "bad_name", "the state to move to"},
        {"t.key", "sealed", "t.key", "opaque", "sealed is encrypted"},
        {"t.key", "three", "t.key", "not_movable", "three was written by Terraform 0.12"},
        {"t.key", "twelve", "t.key", "not_movable", "0.12"},
    };

    write_state(site, "a", 1, stack);
    write_state(site, "b", 1, stack);
    write_state(site, "twelve", 1, "{" RESOURCE("x", "provider.t", "{}"));
    assert_int_equal(
        post(site, "/state/three", "{'version':3,'serial':1,'lineage':'l','modules':[]}"), 200);
    assert_int_equal(post(site, "/state/sealed",
                          "{'serial':1,'lineage':'l','meta':{},'encrypted_data':'eA==','encryption_"
                          "version':'v0'}"),
                     200);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        move(site, "a", cases[i][0], cases[i][1], cases[i][2]);
        assert_member(site, "error", cases[i][3]);
        assert_says(site, "message", cases[i][4]);
    }
    assert_refused(site, move(site, "sealed", "t.x", "a", "t.x"), 422, "opaque");
    assert_refused(site, move(site, "none", "t.x", "a", "t.x"), 404, "no_state");
    assert_refused(site, act(site, "a", "move", "{'address':'t.key','to':'c','expect':2}"), 409,
                   "head_moved");
    assert_refused(site,
                   act(site, "a", "move", "{'address':'t.key','to':'b','as':'t.n','expect_to':0}"),
                   409, "head_moved");
    assert_int_equal(site_lock(site, "LOCK", "/state/c", "A"), 200);
    assert_refused(site, move(site, "a", "t.key", "c", "t.key"), 423, "locked");
    assert_reads(site, "/v1/states/a/-/versions", "versions.#", "1");
    assert_reads(site, "/v1/states/b/-/versions", "versions.#", "1");
}

static void one_half_is_never_taken_back_silently(void **state)
{
    struct site *site = *state;

    write_state(site, "a", 1, stack);
    write_state(site, "b", 1, "");
    assert_int_equal(move(site, "a", "t.list", "b", "t.all"), 200);
    assert_int_equal(move(site, "a", "t.list", "b", "t.all"), 200);
    for (int i = 0; i < 2; i++) {
        assert_refused(site, act(site, i ? "a" : "b", "undo", "{}"), 409, "not_restorable");
        assert_says(site, "message", "run: tfledger move b t.all a --as t.list");
        assert_refused(site, act(site, i ? "a" : "b", "revert", "{'version':2}"), 409,
                       "not_restorable");
    }
    assert_int_equal(site_call(site, "GET", "/v1/states/a/-/diff?from=3&to=1", NULL), 200);
    assert_says(site, "warnings.0", "both states");
    assert_int_equal(site_call(site, "GET", "/v1/states/b/-/diff?from=2&to=1", NULL), 200);
    assert_says(site, "warnings.0", "neither state");
    assert_int_equal(
        act(site, "a", "restore", "{'address':'t.list[1]','version':1,'dry_run':true}"), 200);
    assert_says(site, "warnings.0", "both states");

    SCOPED_FREE char *stale =
        mem_printf("{'version':4,'serial':2,'lineage':'a','resources':[%s]}", stack);
    assert_int_equal(post(site, "/state/a", stale), 409);
    assert_int_equal(site_call(site, "GET", "/v1/states/a/-/diff?from=3&to=refusal:1", NULL), 200);
    assert_says(site, "warnings.0", "both states");

    assert_int_equal(move(site, "b", "t.all", "a", "t.list"), 200);
    assert_reads(site, "/v1/states/a/-/diff?from=4&to=1", "warnings.0", "(none)");
}

static void move_is_one_operation_without_an_alarm(void **state)
{
    struct site *site = *state;

    write_state(site, "a", 1, "{" RESOURCE("x", P, "{'attributes':{'id':'x-1'}}"));
    assert_int_equal(act(site, "a", "move", "{'address':'t.x','to':'b','reason':'split'}"), 200);
    assert_member(site, "head.reason", "split");
    assert_member(site, "head.move.to", "b");
    assert_reads(site, "/v1/states/a/-/diff", "from.version", "1");
    assert_member(site, "operation.changes.removed", "1");
    assert_member(site, "operation.alarm", "(none)");
    assert_reads(site, "/v1/states/b/-/versions/1", "move.from", "a");
    assert_member(site, "reason", "split");
}

static void use_stack(struct site *site, const char *folder)
{
    SCOPED_FREE char *pair = mem_printf("stack=example.com/infra//%s:" SITE_TOKEN, folder);
    SCOPED(buf) encoded = {0};

    text_add_base64(&encoded, span_of(pair));
    strings_release(&site->headers);
    strings_printf(&site->headers, "Authorization: Basic %s", encoded.data);
    site->token = NULL;
}

static void safeguards_treat_a_move_as_any_recovery(void **state)
{
    struct site *site = *state;

    use_stack(site, "app");
    write_state(site, "a", 1, stack);
    write_state(site, "gone", 1, "");
    assert_int_equal(site_call(site, "DELETE", "/state/gone", NULL), 200);
    assert_int_equal(post(site, "/v1/matching/a/-/protect", "{'reason':'r'}"), 200);
    assert_int_equal(move(site, "a", "t.key", "new", "t.key"), 200);
    assert_int_equal(move(site, "a", "t.web", "gone", "t.web"), 200);
    assert_int_equal(site_call(site, "GET", "/state/gone", NULL), 200);
    assert_int_equal(strlen(site_member(site, "lineage").text), 36);

    use_stack(site, "other");
    assert_refused(site, site_lock(site, "LOCK", "/state/a", "A"), 423, "wrong_stack");
    assert_int_equal(site_lock(site, "LOCK", "/state/new", "B"), 200);
    assert_int_equal(site_lock(site, "LOCK", "/state/gone", "C"), 200);
    assert_int_equal(post(site, "/v1/matching/f*/-/hold", "{'reason':'r'}"), 200);
    assert_int_equal(move(site, "a", "t.list", "frozen", "t.list"), 200);
    assert_int_equal(site_lock(site, "LOCK", "/state/frozen", "D"), 423);
}

static void use_token(struct site *site, const char *request, struct site_text *secret)
{
    site->token = SITE_TOKEN;
    assert_int_equal(post(site, "/v1/tokens", request), 200);
    *secret = site_member(site, "secret");
    site->token = secret->text;
}

static void move_and_blame_stay_within_the_grants(void **state)
{
    struct site *site = *state;
    struct site_text secret;

    write_state(site, "a", 1, stack);
    use_token(site, "{'name':'one','grants':['admin:a','write:b']}", &secret);
    assert_refused(site, move(site, "a", "module.net", "b", "module.x"), 403, "forbidden");
    use_token(site, "{'name':'both','grants':['admin:a','admin:b*']}", &secret);
    assert_int_equal(move(site, "a", "module.net", "b", "module.x"), 200);
    assert_reads(site, "/v1/states/b/-/blame?address=module.x.t.vpc", "versions.0.across.state",
                 "a");
    assert_member(site, "versions.0.across.address", "module.net.t.vpc");
    assert_int_equal(act(site, "b", "rename", "{'to':'b2'}"), 200);
    assert_reads(site, "/v1/states/a/-/blame?address=module.net", "versions.0.across.state", "b2");
    assert_member(site, "versions.0.across.address", "module.x");
    use_token(site, "{'name':'reader','grants':['read:a']}", &secret);
    assert_reads(site, "/v1/states/a/-/blame?address=module.net", "versions.0.kind", "move");
    assert_member(site, "versions.0.across.state", "(none)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(module_moves_whole_under_a_new_name),
        site_test(instance_gains_changes_or_loses_its_key),
        site_test(dependency_never_names_another_resource),
        site_test(refused_move_changes_nothing),
        site_test(one_half_is_never_taken_back_silently),
        site_test(move_is_one_operation_without_an_alarm),
        site_test(safeguards_treat_a_move_as_any_recovery),
        site_test(move_and_blame_stay_within_the_grants),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
