/* All the flags that a command takes, its own and its settings', for parsing and for help. */
#pragma once

#include "cli/command.h"

struct option_entry {
    struct setting_word name; /* Without the leading "--". */
    const char *shape;        /* NULL: no value follows it. */
    const char *help;
    const struct flag *flag; /* One of this and the next is set. */
    const struct setting *setting;
};

struct options {
    struct option_entry *items;
    size_t count;
};

void options_init(struct options *options, const struct command *command);
void options_release(struct options *options);

/* Such as "--reason TEXT". */
void option_add_term(struct buf *out, const struct option_entry *option);
