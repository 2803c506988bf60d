/* Finds the word that a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

/* Start with only `typed` set. Words are borrowed. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while no word offered is near enough. */
    size_t distance;
};

/* Letter case does not matter, and '-' and ' ' equal '_'. */
void suggestion_offer(struct suggestion *suggestion, const char *word);
