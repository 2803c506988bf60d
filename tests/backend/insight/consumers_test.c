#include "tests/support/site_resources.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define CONSUMERS "/v1/states/acme/net/-/consumers"
#define REMOTE_STATE(backend, config, more)                                                        \
    "\"backend\":\"" backend "\",\"config\":{\"value\":{" config "},\"type\":[]}" more
#define HTTP(url) REMOTE_STATE("http", "\"address\":\"" url "\",\"password\":\"hush\"", "")

static void put_reader(struct site *site, const char *name, const char *type,
                       const char *attributes)
{
    SCOPED_FREE char *target = mem_printf("/state/%s", name);
    SCOPED_FREE char *body =
        mem_printf("{\"version\":4,\"serial\":1,\"lineage\":\"l\",\"resources\":[{\"module\":"
                   "\"module.m[\\\"hush]\\\"]\",\"mode\":\"data\",\"type\":\"%s\",\"name\":\"n\","
                   "\"instances\":[{\"index_key\":0,\"attributes\":{%s}},"
                   "{\"index_key\":1,\"attributes\":{%s}}]}]}",
                   type, attributes, attributes);

    assert_int_equal(site_call(site, "POST", target, body), 200);
}

static void put_remote_state(struct site *site, const char *name, const char *attributes)
{
    put_reader(site, name, "terraform_remote_state", attributes);
}

static void every_kind_of_address_is_found_and_no_credential_is_shown(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, "/state/acme/net", 1, "l", "x"), 200);
    assert_reads(site, CONSUMERS, "consumers.#", "0");
    site_switch(site);
    put_remote_state(site, "a", HTTP("https://ann:hush@here:8443/state/acme/net?token=hush"));
    put_remote_state(site, "b", HTTP("https://here/proxy/outputs/acme%2Fnet/"));
    put_remote_state(site, "c",
                     REMOTE_STATE("remote",
                                  "\"hostname\":\"here\",\"organization\":\"acme\",\"token\":"
                                  "\"hush\",\"workspaces\":{\"name\":\"net\"}",
                                  ""));
    put_remote_state(site, "d",
                     REMOTE_STATE("remote",
                                  "\"organization\":\"acme\",\"workspaces\":[{\"prefix\":\"n\"}]",
                                  ",\"workspace\":\"et\""));
    put_reader(site, "e", "tfe_outputs", "\"organization\":\"acme\",\"workspace\":\"net\"");
    put_reader(site, "f", "tfe_outputs", "\"organization\":null,\"workspace\":\"net\"");
    put_remote_state(site, "no1", HTTP("https://here/state/acme/network"));
    put_remote_state(site, "no2", HTTP("https://here/state/old/state/acme/net"));
    put_remote_state(site, "no3", HTTP("https://git/api/v4/projects/1/terraform/state/acme/net"));
    put_reader(site, "no4", "tfe_outputs", "\"organization\":\"other\",\"workspace\":\"net\"");
    put_remote_state(site, "no5", "\"backend\":[],\"config\":7");
    site_switch(site);

    assert_reads(site, CONSUMERS, "consumers.#", "6");
    assert_member(site, "consumers.0.address", "module.m.data.terraform_remote_state.n");
    assert_member(site, "consumers.0.host", "here:8443");
    assert_member(site, "consumers.3.host", "app.terraform.io");
    assert_member(site, "consumers.5.state", "f");
    assert_member(site, "gaps.#", "0");
    assert_null(strstr(buf_text(&site->answer.body), "hush"));
    assert_reads(site, "/v1/consumers", "consumers.0.location", "https://here:8443/state/acme/net");
    assert_null(strstr(buf_text(&site->answer.body), "hush"));

    assert_int_equal(site_call(site, "DELETE", "/state/a", NULL), 200);
    assert_reads(site, CONSUMERS, "consumers.0.state", "b");
    assert_refused(site, site_call(site, "GET", "/v1/states/acme/nett/-/consumers", NULL), 404,
                   "no_state");
}

static void the_answer_keeps_to_the_grants_and_says_what_it_left_out(void **state)
{
    struct site *site = *state;
    struct site_text auditor = site_token_new(site, "auditor", "audit:acme/*", NULL);

    put_remote_state(site, "acme/app", HTTP("https://here/state/acme/net"));
    put_remote_state(site, "acme/env", REMOTE_STATE("http", "", ""));
    put_remote_state(site, "hidden/app", HTTP("https://here/state/acme/net"));
    site_put_opaque(site, "/state/acme/dark");
    site_put_opaque(site, "/state/hidden/dark");
    assert_reads(site, CONSUMERS, "gaps.#", "3");
    assert_member(site, "all_states", "true");

    site->token = auditor.text;
    assert_reads(site, CONSUMERS, "consumers.#", "1");
    assert_member(site, "consumers.0.host", "(none)");
    assert_member(site, "gaps.0.state", "acme/dark");
    assert_member(site, "gaps.1.address", "module.m.data.terraform_remote_state.n");
    assert_member(site, "all_states", "false");
    assert_null(strstr(buf_text(&site->answer.body), "hidden"));
    assert_reads(site, "/v1/consumers", "consumers.#", "0");
}

static void a_workspace_in_a_bucket_has_the_location_of_its_object(void **state)
{
    struct site *site = *state;

    put_remote_state(site, "app",
                     REMOTE_STATE("s3", "\"bucket\":\"b\",\"key\":\"k\",\"secret_key\":\"hush\"",
                                  ",\"workspace\":\"dev\""));
    assert_reads(site, "/v1/consumers", "consumers.0.location", "s3://b/env:/dev/k");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(every_kind_of_address_is_found_and_no_credential_is_shown),
        site_test(the_answer_keeps_to_the_grants_and_says_what_it_left_out),
        site_test(a_workspace_in_a_bucket_has_the_location_of_its_object),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
