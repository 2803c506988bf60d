#include "backend/journal/kinds.h"

#define X(id, name, counter, filter, headline) [KIND_##id] = {name, counter, filter, headline},
const struct kind_row kind_table[KIND_COUNT] = {[KIND_UNKNOWN] = {.name = ""}, KINDS(X)};
#undef X

const char *const kind_filter_labels[FILTER_COUNT] = {
    [FILTER_WRITES] = "Writes",         [FILTER_RECOVERIES] = "Recoveries",
    [FILTER_REFUSALS] = "Refusals",     [FILTER_LOCKS] = "Locks",
    [FILTER_SAFEGUARDS] = "Safeguards", [FILTER_RUNS] = "Runs",
    [FILTER_REMOVALS] = "Removals",     [FILTER_REVEALS] = "Reveals",
    [FILTER_IMPORTS] = "Imports",       [FILTER_WORKSPACES] = "Workspaces",
    [FILTER_TOKENS] = "Tokens",         [FILTER_LOGINS] = "Logins",
    [FILTER_READS] = "Reads",           [FILTER_DENIALS] = "Denials",
};

enum kind kind_named(struct span name)
{
    enum kind kind = KIND_COUNT - 1;

    while (kind != KIND_UNKNOWN && !span_equals(name, span_of(kind_table[kind].name))) {
        kind--;
    }
    return kind;
}

enum kind kind_of(const json_t *record)
{
    return field_get_kind(record, "kind");
}

enum kind field_get_kind(const json_t *object, const char *key)
{
    return kind_named(span_of(field_get_text(object, key)));
}

void field_put_kind(json_t *object, const char *key, enum kind value)
{
    if (value != KIND_UNKNOWN) {
        field_put_text(object, key, kind_table[value].name);
    }
}
