/* Works out which backend a client's command will use, by the clients' own rules. */
#pragma once

#include "cli/exec/command_line.h"
#include "cli/exec/saved_plan.h"

struct backend {
    char *type;      /* Such as "http" or "cloud". It is "local" if the folder names none. */
    json_t *config;  /* As hcl_parse gives it: `false` is a value that is not known yet. */
    char *workspace; /* The selected one, or NULL. */
    /* The settings of an earlier http backend that the command reads too, or NULL. */
    json_t *migrated_from;
};

/* `plan` is the one that the command applies, or zeroed. */
void backend_find(struct backend *backend, const struct command_line *line,
                  const struct saved_plan *plan);
void backend_release(struct backend *backend);

/* The setting in `config`, or else the variable, which may be NULL. NULL if both are empty. */
const char *backend_setting(const json_t *config, const char *key, const char *variable);

/* The variable's value. NULL if it is empty, which the clients take for unset. */
const char *variable_value(const char *name);
