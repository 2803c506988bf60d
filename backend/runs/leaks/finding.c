#include "backend/runs/leaks/finding.h"

#include "base/text.h"

CODEC_DEFINE(leak, LEAK_FIELDS)

static json_t *find_leak(const json_t *list, const char *state, const char *label)
{
    for (size_t i = json_array_size(list); i > 0; i--) {
        struct leak leak = leak_decode(json_array_get(list, i - 1));

        if (leak.unsearched == NULL && text_equals(leak.state, state) &&
            text_equals(leak.label, label)) {
            return json_array_get(list, i - 1);
        }
    }
    return NULL;
}

bool leaks_have(const json_t *list, const char *state, const char *label)
{
    return find_leak(list, state, label) != NULL;
}

static bool continues_range(const struct leak *range, const struct leak *next)
{
    return text_equals(range->unsearched, next->unsearched) &&
           text_equals(range->state, next->state) && text_equals(range->kind, next->kind) &&
           text_equals(range->message, next->message) && range->last + 1 == next->number;
}

void leaks_add(json_t *list, struct leak leak)
{
    json_t *newest = json_array_get(list, json_array_size(list) - 1);
    struct leak previous = leak_decode(newest);
    json_t *same = leak.unsearched == NULL ? find_leak(list, leak.state, leak.label) : NULL;

    if (same != NULL) {
        json_array_extend(json_object_get(same, "objects"), (json_t *)leak.objects);
    } else if (continues_range(&previous, &leak)) {
        field_put_number_or_zero(newest, "last", leak.last);
    } else {
        json_auto_t *item = leak_encode(&leak);

        json_array_append_new(list, json_deep_copy(item));
    }
}
