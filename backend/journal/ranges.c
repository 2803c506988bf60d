#include "backend/journal/ranges.h"

struct range ranges_at(const json_t *ranges, size_t index)
{
    const json_t *pair = json_array_get(ranges, index);

    return (struct range){json_integer_value(json_array_get(pair, 0)),
                          json_integer_value(json_array_get(pair, 1))};
}

void ranges_add(json_t *ranges, int64_t number)
{
    size_t count = json_array_size(ranges);

    if (count > 0 && ranges_at(ranges, count - 1).last == number - 1) {
        json_array_set_new(json_array_get(ranges, count - 1), 1, json_integer(number));
    } else {
        json_array_append_new(ranges, json_pack("[II]", (json_int_t)number, (json_int_t)number));
    }
}

bool ranges_contain(const json_t *ranges, int64_t number)
{
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        struct range range = ranges_at(ranges, i);

        if (range.first <= number && number <= range.last) {
            return true;
        }
    }
    return false;
}

int64_t ranges_count(const json_t *ranges)
{
    int64_t count = 0;

    for (size_t i = 0; i < json_array_size(ranges); i++) {
        count += ranges_at(ranges, i).last - ranges_at(ranges, i).first + 1;
    }
    return count;
}

/* `range` is above all that they have, and may be empty. */
static void ranges_extend(json_t *ranges, struct range range)
{
    if (range.first > range.last) {
        return;
    }
    ranges_add(ranges, range.first);
    json_array_set_new(json_array_get(ranges, json_array_size(ranges) - 1), 1,
                       json_integer(range.last));
}

json_t *ranges_with(const json_t *ranges, int64_t number)
{
    json_t *result = json_array();
    bool has_it = ranges_contain(ranges, number);

    for (size_t i = 0; i < json_array_size(ranges); i++) {
        if (!has_it && number < ranges_at(ranges, i).first) {
            ranges_add(result, number);
            has_it = true;
        }
        ranges_extend(result, ranges_at(ranges, i));
    }
    if (!has_it) {
        ranges_add(result, number);
    }
    return result;
}

json_t *ranges_without(const json_t *ranges, const json_t *removed)
{
    json_t *result = json_array();

    for (size_t i = 0; i < json_array_size(ranges); i++) {
        struct range rest = ranges_at(ranges, i);

        for (size_t j = 0; j < json_array_size(removed); j++) {
            struct range cut = ranges_at(removed, j);

            if (cut.first <= rest.last && cut.last >= rest.first) {
                ranges_extend(result, (struct range){rest.first, cut.first - 1});
                rest.first = cut.last + 1;
            }
        }
        ranges_extend(result, rest);
    }
    return result;
}
