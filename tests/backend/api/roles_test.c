/* Walks the table of routes with every role. A new route needs a row in `expectations`. */
#include "tests/support/roles.h"
#include "tests/support/unit.h"

#define S "/v1/states/{name}/-"

static const struct expectation expectations[] = {
    {"LOCK POST PUT", "/state/{name}/lock", PLAN | WRITE | ADMIN},
    {"UNLOCK DELETE", "/state/{name}/lock", PLAN | WRITE | ADMIN},
    {"GET HEAD", "/state/{name}", READERS},
    {"POST PUT", "/state/{name}", WRITE | ADMIN},
    {"DELETE", "/state/{name}", ADMIN},
    {"LOCK", "/state/{name}", PLAN | WRITE | ADMIN},
    {"UNLOCK", "/state/{name}", PLAN | WRITE | ADMIN},
    {"GET HEAD", "/outputs/{name}", OUTPUTS | READERS},
    {"GET", S "/versions", AUDIT | READERS},
    {"GET", S "/versions/{id}", AUDIT | READERS},
    {"GET", S "/versions/{id}/body", READERS},
    {"GET", S "/versions/{id}/resources", AUDIT | READERS},
    {"GET", S "/refusals", AUDIT | READERS},
    {"GET", S "/refusals/{id}", AUDIT | READERS},
    {"GET", S "/refusals/{id}/body", READERS},
    {"GET", S "/why", AUDIT | READERS},
    {"GET", S "/events", AUDIT | READERS},
    {"GET", S "/blame", AUDIT | READERS},
    {"POST", S "/rollback", ADMIN},
    {"POST", S "/import", ADMIN},
    {"DELETE", S "/import", ADMIN},
    {"GET", S "/diff", AUDIT | READERS},
    {"GET", S "/diff/values", READERS},
    {"POST", S "/diff/reveal", READERS},
    {"GET", S "/check", AUDIT | READERS},
    {"GET", S "/at", AUDIT | READERS},
    {"GET", S "/undo", AUDIT | READERS},
    {"POST", S "/undo", ADMIN},
    {"POST", S "/restore", ADMIN},
    {"POST", S "/merge", ADMIN},
    {"POST", S "/revert", ADMIN},
    {"POST", S "/adopt", ADMIN},
    {"POST", S "/purge", ADMIN},
    {"POST", S "/pin", ADMIN},
    {"POST", S "/unpin", ADMIN},
    {"POST", S "/prune", ADMIN},
    {"POST", S "/heartbeat", PLAN | WRITE | ADMIN},
    {"DELETE", S "/heartbeat", PLAN | WRITE | ADMIN},
    {"POST", S "/unlock", WRITE | ADMIN},
    {"POST", S "/hold", ADMIN},
    {"GET", "/v1/states/{name}", AUDIT | READERS},
    {"GET", "/v1/states", ANY_TOKEN},
    {"GET", "/v1/locks", ANY_TOKEN},
    {"GET", "/v1/audit", ANY_TOKEN},
    {"GET", "/v1/kinds", ANY_TOKEN},
    {"GET", "/v1/search", ANY_TOKEN},
    {"GET", "/v1/duplicates", ANY_TOKEN},
    {"GET", "/v1/journals", ADMIN},
    {"GET", "/v1/verify", ADMIN},
    {"POST", "/v1/store/accept", ADMIN},
    {"GET", "/v1/tokens", ADMIN},
    {"POST", "/v1/tokens", ADMIN},
    {"DELETE", "/v1/tokens/{id}", ADMIN},
    {"GET", "/v1/whoami", ANY_TOKEN},
    {"POST", "/v1/session", OWN_TOKEN},
    {"DELETE", "/v1/session", ANY_TOKEN | NO_TOKEN},
    {"GET", "/v1/sign-in", ANY_TOKEN | NO_TOKEN},
    {"GET", "/v1/sign-in/{id}", ANY_TOKEN | NO_TOKEN | FAILS},
    {"GET", "/v1/sign-in/{id}/callback", ANY_TOKEN | NO_TOKEN | FAILS},
    {"GET", "/metrics", AUDIT | READERS},
    {"GET HEAD", "/healthz", ANY_TOKEN | NO_TOKEN},
    {"GET HEAD", "/readyz", ANY_TOKEN | NO_TOKEN},
};

int main(void)
{
    const struct route_table table = {.routes = routes, .route_count = route_count};
    const struct route_table *const tables[] = {&table, NULL};

    return roles_run_tests(&(struct role_walk){tables, expectations, COUNT_OF(expectations), NULL});
}
