#include "cli/exec/origin.h"

#include <string.h>

#include "backend/ledger/records/context.h"
#include "base/text.h"
#include "cli/exec/backend.h"
#include "cli/exec/git.h"
#include "cli/exec/terragrunt.h"

/* Each text is a template with ${VARIABLE}. Of those that '|' separates, the first counts whose
 * variables are all set. */
struct ci_system {
    const char *sign;
    const char *repository;
    const char *commit;
    const char *branch;
    const char *job;
};

static const struct ci_system ci_systems[] = {
    {"GITHUB_ACTIONS", "${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}", "${GITHUB_SHA}",
     "${GITHUB_HEAD_REF}|${GITHUB_REF_NAME}|${GITHUB_REF}",
     "${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/actions/runs/${GITHUB_RUN_ID}"},
    {"GITLAB_CI", "${CI_PROJECT_URL}", "${CI_COMMIT_SHA}", "${CI_COMMIT_REF_NAME}",
     "${CI_JOB_URL}"},
    {"BUILDKITE", "${BUILDKITE_REPO}", "${BUILDKITE_COMMIT}", "${BUILDKITE_BRANCH}",
     "${BUILDKITE_BUILD_URL}"},
    {"CIRCLECI", "${CIRCLE_REPOSITORY_URL}", "${CIRCLE_SHA1}", "${CIRCLE_BRANCH}",
     "${CIRCLE_BUILD_URL}"},
    {"JENKINS_URL", "${GIT_URL}", "${GIT_COMMIT}", "${BRANCH_NAME}|${GIT_BRANCH}", "${BUILD_URL}"},
    {"TF_BUILD", "${BUILD_REPOSITORY_URI}", "${BUILD_SOURCEVERSION}",
     "${SYSTEM_PULLREQUEST_SOURCEBRANCH}|${BUILD_SOURCEBRANCH}",
     "${SYSTEM_COLLECTIONURI}${SYSTEM_TEAMPROJECT}/_build/results?buildId=${BUILD_BUILDID}"},
    {"BASE_REPO_NAME", "${BASE_REPO_OWNER}/${BASE_REPO_NAME}", "${HEAD_COMMIT}",
     "${HEAD_BRANCH_NAME}", "${PULL_URL}"},
};

static struct ci_system find_ci_system(void)
{
    for (size_t i = 0; i < COUNT_OF(ci_systems); i++) {
        if (variable_value(ci_systems[i].sign) != NULL) {
            return ci_systems[i];
        }
    }
    return (struct ci_system){0};
}

static bool add_expanded(struct buf *out, struct span rest)
{
    struct span part = {0};

    while (span_cut(&rest, '$', &part)) {
        buf_add(out, part);
        span_cut(&rest, '}', &part);

        SCOPED_FREE char *name = span_dup(span_slice(part, 1, SIZE_MAX));
        if (variable_value(name) == NULL) {
            return false;
        }
        buf_add_text(out, variable_value(name));
    }
    buf_add(out, part);
    return true;
}

/* A copy of `known`, or else the first template that can be filled; or NULL. */
static char *known_or_from_ci(const char *known, const char *templates)
{
    for (struct span rest = span_of(templates), one; known == NULL && rest.len > 0;) {
        SCOPED(buf) text = {0};

        span_cut(&rest, '|', &one);
        if (add_expanded(&text, one)) {
            return buf_detach(&text);
        }
    }
    return mem_strdup(known);
}

static void remove_password(char *url)
{
    char *scheme_end = url != NULL ? strstr(url, "://") : NULL;
    char *host = scheme_end != NULL ? scheme_end + strlen("://") : NULL;
    char *user_end = host != NULL ? memrchr(host, '@', strcspn(host, "/")) : NULL;

    if (user_end != NULL) {
        memmove(host, user_end + 1, strlen(user_end + 1) + 1);
    }
}

static char *stack_of(const struct checkout *checkout, const char *unit, const char *ci_repository)
{
    SCOPED_FREE char *remote = known_or_from_ci(checkout->remote, ci_repository);
    const char *inside = unit + strlen(checkout->root);
    SCOPED_FREE char *stack = mem_printf(
        "%s//%s", remote != NULL ? remote : basename(checkout->root), inside + (inside[0] == '/'));

    return stack_normalize(stack);
}

void origin_read(struct origin *origin, const char *folder)
{
    struct ci_system ci = find_ci_system();
    SCOPED_FREE char *real = realpath(folder, NULL);
    SCOPED_FREE char *unit = real != NULL ? terragrunt_unit_of(real) : NULL;
    SCOPED(checkout) checkout = {0};

    if (unit != NULL) {
        checkout_read(&checkout, unit);
    }
    SCOPED_FREE char *branch = known_or_from_ci(checkout.branch, ci.branch);
    bool is_ref = span_starts_with(span_of(branch), "refs/heads/");

    origin->stack = checkout.root != NULL ? stack_of(&checkout, unit, ci.repository) : NULL;
    origin->commit = known_or_from_ci(checkout.commit, ci.commit);
    origin->branch = mem_strdup(is_ref ? branch + strlen("refs/heads/") : branch);
    origin->job = known_or_from_ci(NULL, ci.job);
    remove_password(origin->job);
}

void origin_release(struct origin *origin)
{
    free(origin->stack);
    free(origin->commit);
    free(origin->branch);
    free(origin->job);
}
