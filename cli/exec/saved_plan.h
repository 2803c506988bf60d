/* Reads the little that exec needs from a file that `plan -out` wrote. */
#pragma once

#include "base/doc.h"

/* Zeroed if the file is no plan that can be read, as when OpenTofu has encrypted it. */
struct saved_plan {
    bool destroys;
    /* Its apply uses this backend, whatever the folder says. */
    char *backend_type;
    json_t *backend_config;
    char *workspace;
};

void saved_plan_read(struct saved_plan *plan, const char *path);
void saved_plan_release(struct saved_plan *plan);
