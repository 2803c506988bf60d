#include "backend/ledger/records/context_links.h"
#include "tests/support/unit.h"

static void assert_link(struct context context, const char *key, const char *expected)
{
    json_auto_t *view = context_describe(&context);

    assert_string_equal(field_get_text(json_object_get(view, "links"), key), expected);
}

static void a_commit_is_linked_as_its_forge_needs(void **state)
{
    static const char *const cases[][2] = {
        {"git@github.com:a/b.git//db", "https://github.com/a/b/commit/abc"},
        {"ssh://git@ssh.github.com:443/a/b//", "https://github.com/a/b/commit/abc"},
        {"gitlab.com/a/sub/b//db", "https://gitlab.com/a/sub/b/-/commit/abc"},
        {"https://gitea.example.com:3000/a/b", "https://gitea.example.com:3000/a/b/commit/abc"},
        {"bitbucket.org/a/b//db", "https://bitbucket.org/a/b/commits/abc"},
        {"git.example.com/scm/a/b//", "https://git.example.com/projects/a/repos/b/commits/abc"},
        {"bitbucket.example.com/~a/b//",
         "https://bitbucket.example.com/users/a/repos/b/commits/abc"},
        {"work:a/b//db", ""},
        {"git@github.com-work:a/b//db", ""},
        {"/srv/git.d/b.git//db", ""},
        {"../b.git//db", ""},
        {"example.com//db", ""},
        {"example.com/a|b>//db", ""},
        {NULL, ""},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_link((struct context){.stack = cases[i][0], .commit = "abc"}, "commit", cases[i][1]);
    }
    assert_link((struct context){.stack = "github.com/a/b//", .commit = "../x"}, "commit", "");
    assert_link(
        (struct context){.stack = "h.io/a/b", .commit = "1", .job = "https://h.io/a/-/jobs/2"},
        "commit", "https://h.io/a/b/-/commit/1");
}

static void a_job_is_linked_only_to_a_plain_https_address(void **state)
{
    static const char *const texts[] = {"http://h/1",      "javascript:alert(1)", "https://",
                                        "https:///h",      "https://a@h/1",       "https://h/1|x>",
                                        "https://h/\"a b", "https://h\\@other/",  "7"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_link((struct context){.job = texts[i]}, "job", "");
    }
    assert_link((struct context){.job = "https://h/r?a=1&id=2"}, "job", "https://h/r?a=1&id=2");
}

static void what_is_verified_wins(void **state)
{
    struct context context = {
        .stack = "other.example.com/x/y//db",
        .commit = "bad",
        .job = "https://other.example.com/5",
        .verified = {.platform = PLATFORM_GITHUB,
                     .server = "https://h.io",
                     .repository = "a/b",
                     .commit = "abc",
                     .pipeline = "9"},
    };

    (void)state;
    assert_link(context, "commit", "https://h.io/a/b/commit/abc");
    assert_link(context, "job", "https://h.io/a/b/actions/runs/9");
    context.verified.platform = PLATFORM_GITLAB;
    context.verified.job = "42";
    assert_link(context, "job", "https://h.io/a/b/-/jobs/42");
    assert_true(context_matches(&context, "AB", "https://h.io/a/b/-/jobs/42"));
    assert_true(context_matches(&context, NULL, "https://h.io/a/b/-/pipelines/9"));
    assert_false(context_matches(&context, "bad", NULL));
    assert_false(context_matches(&context, NULL, context.job));
}

static void a_job_matches_whole_and_a_commit_by_its_start(void **state)
{
    struct context context = {.commit = "3f9c2e1", .job = "https://h/job/app/12/"};
    static const char *const other_jobs[] = {"", "/", "1", "2", "https://h/job/app/1", "https://h"};

    (void)state;
    assert_true(context_matches(&context, "3f", "12"));
    assert_true(context_matches(&context, "3f9c2e1d00", "https://h/job/app/12"));
    assert_false(context_matches(&context, "f9c", NULL));
    assert_false(context_matches(&context, "", NULL));
    assert_false(context_matches(&(struct context){.commit = "3"}, "3f9c2e1", NULL));
    assert_false(context_matches(&(struct context){0}, NULL, "12"));
    for (size_t i = 0; i < COUNT_OF(other_jobs); i++) {
        assert_false(context_matches(&context, NULL, other_jobs[i]));
    }
}

static void no_password_of_an_address_is_kept(void **state)
{
    static const char *const cases[][3] = {
        {"stack=https://ann:p@ss/w@h:8443/a/b.git//x@y/", "stack", "h:8443/a/b//x@y"},
        {"stack=ann:pass@h/a/b//db", "stack", "h/a/b//db"},
        {"stack=https://ann:pa//ss@h/a/b//db", "stack", ""},
        {"stack=ssh://git@h:2222/a/b.git//.", "stack", "h/a/b//"},
        {"stack=//db", "stack", ""},
        {"job=https://ann:p/w@h/1", "job", "https://h/1"},
        {"job=https://token@h/1", "job", "https://h/1"},
        {"job=https://h:8080/job/a@2/1", "job", "https://h:8080/job/a@2/1"},
        {"branch=https://ann:pass@h", "branch", "https://h"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *context = context_parse(span_of(cases[i][0]));

        assert_string_equal(field_get_text(context, cases[i][1]), cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_commit_is_linked_as_its_forge_needs),
        cmocka_unit_test(a_job_is_linked_only_to_a_plain_https_address),
        cmocka_unit_test(what_is_verified_wins),
        cmocka_unit_test(a_job_matches_whole_and_a_commit_by_its_start),
        cmocka_unit_test(no_password_of_an_address_is_kept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
