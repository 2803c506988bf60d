/* Also runs under ThreadSanitizer. */
#include "base/random.h"
#include "base/relay.h"
#include "tests/support/unit.h"

static void collect(void *self, struct span bytes)
{
    buf_add(self, bytes);
}

static void every_byte_arrives_in_order(void **state)
{
    static const size_t sizes[] = {0, 1, 96 * 1024, 96 * 1024 + 1, 512 * 1024, 3000001};
    static const size_t steps[] = {1000, 64 * 1024, 700001};
    SCOPED(buf) sent = {0};

    (void)state;
    random_fill(buf_reserve(&sent, 3000001), 3000001);
    buf_advance(&sent, 3000001);
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(steps); i++) {
        struct span whole = span_slice(buf_span(&sent), 0, sizes[i / COUNT_OF(steps)]);
        size_t step = steps[i % COUNT_OF(steps)];
        SCOPED(buf) got = {0};
        struct relay *relay = relay_new(collect, &got);

        for (size_t offset = 0; offset < whole.len; offset += step) {
            relay_add(relay, span_slice(whole, offset, step));
        }
        relay_free(relay);
        assert_true(buf_equals(&got, whole));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_byte_arrives_in_order)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
