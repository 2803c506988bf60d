#include "tests/support/trial.h"

#include <string.h>

unsigned trial_call(struct trial *trial, const char *method, const char *target, const char *body)
{
    int at = (int)strcspn(target, "@");
    SCOPED_FREE char *filled = mem_printf("%.*s%s%s", at, target, trial->name, target + at + 1);

    return site_call(trial->site, method, filled, body);
}

int trial_count_rows(struct trial *trial, const char *target, const char *key)
{
    unsigned status = trial_call(trial, "GET", target, NULL);

    check(trial, status == 200 || status == 404);
    return (int)json_array_size(json_object_get(trial->site->json, key));
}
