/* What a command line of Terraform or OpenTofu asks for. */
#pragma once

#include "base/buf.h"

struct command_line {
    bool is_tofu;
    char *folder;         /* Where the client works, after -chdir. */
    char *command;        /* Such as "apply" or "state rm". Empty if there is none. */
    struct strings words; /* What follows the command, with TF_CLI_ARGS. */
};

/* Whether the program's name is a client's, perhaps with a version, as in "terraform-1.9". */
bool program_is_client(const char *program);

/* `words` starts with the program, which is to be started in `folder`. */
void command_line_init(struct command_line *line, const struct strings *words, const char *folder);
void command_line_release(struct command_line *line);

/* `name` has no dash. The last of several counts, and -name=false is off. */
bool command_line_has(const struct command_line *line, const char *name);
/* Adds the values of that flag. An empty name gives the operands. */
void command_line_values(const struct command_line *line, const char *wanted,
                         struct strings *values);

/* A path that the client is given, as one that works here. The caller frees it. */
char *command_line_path(const struct command_line *line, const char *path);

/* The path of the saved plan that it applies, to free; or NULL. */
char *command_line_saved_plan(const struct command_line *line);

bool command_line_uses_state(const struct command_line *line);
/* Whether it takes the lock, or would without -lock=false. */
bool command_line_locks(const struct command_line *line);
/* Whether it is such a command that takes no lock after all, and never writes. */
bool command_line_only_reads(const struct command_line *line);
bool command_line_waits_for_lock(const struct command_line *line);
/* Whether it is an `init` that copies a state from the folder's earlier backend. */
bool command_line_migrates(const struct command_line *line);
/* Says nothing of a saved plan. */
bool command_line_destroys(const struct command_line *line);
