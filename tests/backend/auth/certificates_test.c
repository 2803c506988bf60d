#include "backend/auth/auth.h"

#include "tests/support/site.h"
#include "tests/support/unit.h"

static void a_certificate_has_its_names_grants_until_it_expires(void **state)
{
    struct site *site = *state;
    int64_t now_ms = clock_wall_ms(&site->time.clock);
    json_auto_t *certificates = json_pack("{s[s] s[s]}", "ops", "admin:*", "ci", "write:dev/*");
    struct error err;
    const struct {
        struct client_certificate certificate;
        enum status status;
        bool expired;
    } cases[] = {
        {{"ci", "digest", now_ms + 1}, ST_OK, false},
        {{"ci", "digest", now_ms}, ST_OK, true},
        {{"ci", "digest", now_ms - SITE_GRACE_MS}, ST_REFUSED, false},
        {{"CI", "digest", now_ms + 1}, ST_REFUSED, false},
    };

    struct auth *auth = auth_new(&(struct auth_options){
        .admin_token = SITE_TOKEN,
        .journals = ledger_journals(site->node.ledger),
        .clock = &site->time.clock,
        .grace_ms = SITE_GRACE_MS,
        .certificates = certificates,
    });
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct credentials credentials = {.certificate = &cases[i].certificate};
        SCOPED(caller) caller = {0};

        assert_int_equal(auth_identify(auth, &credentials, &caller, &err), cases[i].status);
        assert_int_equal(caller.expired, cases[i].expired);
        assert_int_equal(grants_allow(&caller.grants, ACTION_WRITE, "dev/app"),
                         cases[i].status == ST_OK);
        assert_false(grants_allow(&caller.grants, ACTION_READ, "prod/app"));
    }
    auth_free(auth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_certificate_has_its_names_grants_until_it_expires),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
