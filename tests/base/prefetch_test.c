/* Also runs under ThreadSanitizer. */
#include <string.h>

#include "base/buf.h"
#include "base/prefetch.h"
#include "base/random.h"
#include "tests/support/unit.h"

enum {
    LONG_BYTES = 3000001
};

struct source {
    struct span left;
    size_t step;
};

static size_t give(void *self, char *room, size_t len)
{
    struct source *source = self;
    struct span part = span_slice(source->left, 0, len < source->step ? len : source->step);

    memcpy(room, part.data, part.len);
    source->left = span_slice(source->left, part.len, SIZE_MAX);
    return part.len;
}

static struct prefetch *start(struct source *source)
{
    struct prefetch *prefetch = prefetch_new(give, source);

    if (prefetch == NULL) {
        skip(); /* There is only one processor. */
    }
    return prefetch;
}

static void the_reader_gets_the_stream_and_then_nothing(void **state)
{
    static const size_t sizes[] = {0, 1, 64 * 1024, 512 * 1024, LONG_BYTES};
    static const size_t steps[] = {1000, 128 * 1024, 700001};
    static char sent[LONG_BYTES];
    static char got[2 * LONG_BYTES];

    (void)state;
    random_fill(sent, sizeof(sent));
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(steps); i++) {
        struct span whole = {sent, sizes[i / COUNT_OF(steps)]};
        struct source source = {whole, steps[(i + 1) % COUNT_OF(steps)]};
        struct prefetch *prefetch = start(&source);
        size_t total = 0;

        for (size_t len = 1; len > 0; total += len) {
            len = prefetch_read(prefetch, got + total, steps[i % COUNT_OF(steps)]);
        }
        assert_int_equal(prefetch_read(prefetch, got, 1), 0);
        prefetch_free(prefetch);
        assert_true(span_equals((struct span){got, total}, whole));
    }
}

static void a_reader_that_leaves_stops_the_source(void **state)
{
    static const char zeros[LONG_BYTES];
    char room[100];

    (void)state;
    for (size_t wanted = 0; wanted <= sizeof(room); wanted += 10) {
        struct source source = {{zeros, sizeof(zeros)}, SIZE_MAX};
        struct prefetch *prefetch = start(&source);

        assert_int_equal(prefetch_read(prefetch, room, wanted), wanted);
        prefetch_free(prefetch);
        assert_true(source.left.len > sizeof(zeros) / 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reader_gets_the_stream_and_then_nothing),
        cmocka_unit_test(a_reader_that_leaves_stops_the_source),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
