#include "backend/auth/oidc/job_claims.h"

#include <string.h>

#include "backend/ledger/records/context.h"
#include "base/text.h"

/* GitHub's issuer has a host of its own, except on Enterprise Server. The result is to be freed,
 * and NULL for any other issuer. */
static char *github_server_of(const char *issuer)
{
    static const char prefix[] = "https://token.actions.";
    const char *path = strstr(issuer, "/_services/token");

    if (!span_starts_with(span_of(issuer), prefix)) {
        return path == NULL ? NULL : span_dup((struct span){issuer, (size_t)(path - issuer)});
    }
    const char *rest = issuer + strlen(prefix);
    SCOPED_FREE char *host = span_dup((struct span){rest, strcspn(rest, "/")});

    return mem_printf("https://%s",
                      text_equals(host, "githubusercontent.com") ? "github.com" : host);
}

json_t *job_claims_read(const json_t *claims)
{
    const char *issuer = field_get_text(claims, "iss");
    SCOPED_FREE char *github_server = github_server_of(issuer);
    const struct verified_context gitlab = {
        .platform = PLATFORM_GITLAB,
        .server = issuer,
        .repository = field_get_text_or_null(claims, "project_path"),
        .commit = field_get_text_or_null(claims, "sha"),
        .pipeline = field_get_text_or_null(claims, "pipeline_id"),
        .job = field_get_text_or_null(claims, "job_id"),
        .user = field_get_text_or_null(claims, "user_login"),
    };
    const struct verified_context github = {
        .platform = PLATFORM_GITHUB,
        .server = github_server,
        .repository = field_get_text_or_null(claims, "repository"),
        .commit = field_get_text_or_null(claims, "sha"),
        .pipeline = field_get_text_or_null(claims, "run_id"),
        .user = field_get_text_or_null(claims, "actor"),
    };
    const struct verified_context *found = gitlab.repository != NULL ? &gitlab : &github;

    return found->repository == NULL ? NULL : verified_context_clean(found);
}
