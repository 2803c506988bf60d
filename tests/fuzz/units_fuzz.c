/* What base/units parses is in range, and reads back from how it is printed. */
#include <assert.h>

#include "base/buf.h"
#include "base/units.h"

#define YEAR_10000_MS INT64_C(253402300800000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *text = span_dup((struct span){(const char *)data, size});
    int64_t value = 0;
    int64_t back = -1;

    if (units_parse_time(text, &value) && value >= 0 && value < YEAR_10000_MS) {
        units_parse_time(units_time(value).text, &back);
        assert(back == value);
    }
    if (units_parse_duration(text, &value)) {
        bool parsed = units_parse_duration(units_duration(value).text, &back);

        assert(parsed && back <= value && back >= value / 2);
    }
    if (units_parse_size(text, &value)) {
        assert(value >= 0);
    }
    return 0;
}
