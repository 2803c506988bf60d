/* An upload reads the same wherever it is cut, and gives the state that jansson finds in it. */
#include <assert.h>

#include "backend/cloud/state/envelope.h"
#include "base/doc.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add_to(void *out, struct span bytes)
{
    buf_add(out, bytes);
}

static bool read_in_pieces(struct span text, size_t piece, struct buf *state)
{
    struct envelope *envelope = envelope_new(add_to, state);
    struct envelope_facts facts;
    struct error err;

    for (size_t at = 0; at < text.len; at += piece) {
        envelope_add(envelope, span_slice(text, at, piece));
    }
    enum status status = envelope_finish(envelope, &facts, &err);
    envelope_free(envelope);
    return status == ST_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    SCOPED(buf) whole = {0};
    SCOPED(buf) cut = {0};
    SCOPED(buf) expected = {0};
    bool passed = read_in_pieces(text, size, &whole);
    bool passed_cut = read_in_pieces(text, 1 + size % 13, &cut);
    json_auto_t *document = doc_parse(text);
    const json_t *attributes = json_object_get(json_object_get(document, "data"), "attributes");

    assert(passed == passed_cut && (!passed || buf_equals(&cut, buf_span(&whole))));
    if (passed && document != NULL) {
        bool decoded =
            text_add_base64_decoded(&expected, span_of(doc_text(attributes, "state", "")));

        assert(decoded && buf_equals(&expected, buf_span(&whole)));
    }
    return 0;
}
