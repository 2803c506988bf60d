#include "base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum {
    WORD_MAX = 48,
    STEM_MIN = 4,
    STEM_DISTANCE = 4 /* A word that was cut short ranks below any slip of the finger. */
};

static int fold(char c)
{
    return c == '-' || c == ' ' ? '_' : tolower((unsigned char)c);
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    size_t cost[WORD_MAX + 1][WORD_MAX + 1];

    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1])));
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
                fold(a[i - 2]) == fold(b[j - 1])) {
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
            }
        }
    }
    return cost[a_len][b_len];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
    size_t typed_len = strlen(suggestion->typed);
    size_t word_len = strlen(word);

    if (typed_len > WORD_MAX || word_len > WORD_MAX) {
        return;
    }
    size_t distance = edit_distance(suggestion->typed, typed_len, word, word_len);
    if (distance > least(3, 1 + word_len / 5)) {
        bool is_stem = typed_len >= STEM_MIN && typed_len < word_len &&
                       edit_distance(suggestion->typed, typed_len, word, typed_len) == 0;

        if (!is_stem) {
            return;
        }
        distance = STEM_DISTANCE;
    }
    if (suggestion->best == NULL || distance < suggestion->distance) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}
