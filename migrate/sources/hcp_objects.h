/* Reads the objects of HCP Terraform's API as versions and settings. */
#pragma once

#include "migrate/source.h"

/* The `data` of each of the API's replies. All but `workspace` are NULL if they were not found. */
struct hcp_workspace {
    json_t *workspace;
    json_t *project;
    json_t *bindings;
    json_t *variables;
    json_t *variable_sets;
};

void hcp_workspace_release(struct hcp_workspace *found);

/* Adds the version that `object` describes, unless it never became a state. */
void hcp_add_version(struct source_versions *versions, const json_t *object);

bool hcp_is_stateless(const json_t *workspace);

/* NULL on a server from before projects. */
const char *hcp_project_id(const json_t *workspace);

/* As a source's `settings` gives them. */
json_t *hcp_settings(const struct hcp_workspace *found, struct strings *notes);
