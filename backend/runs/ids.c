#include "backend/runs/ids.h"

#include <inttypes.h>
#include <string.h>

#include "backend/journal/entry.h"
#include "backend/ledger/lock/client_session.h"
#include "base/text.h"

#define UNNUMBERED_KIND "ws"

struct cloud_id cloud_id_of(const char *kind, int64_t number, const struct name *name)
{
    SCOPED(buf) text = {0};
    struct cloud_id id;

    buf_printf(&text, "%s-", kind);
    if (!text_equals(kind, UNNUMBERED_KIND)) {
        buf_printf(&text, "%" PRId64 "-", number);
    }
    text_add_base64url(&text, span_of(name->text));
    text_copy(id.text, sizeof(id.text), text.data);
    return id;
}

struct cloud_id cloud_id_with_session(const struct name *name, const char *client_session)
{
    struct cloud_id id = cloud_id_of(UNNUMBERED_KIND, 0, name);
    SCOPED_FREE char *text = mem_printf("%s.%s", id.text, client_session);

    text_copy(id.text, sizeof(id.text), text);
    return id;
}

const char *cloud_id_session(const char *text)
{
    const char *dot = strchr(text, '.');

    return span_starts_with(span_of(text), UNNUMBERED_KIND "-") && dot != NULL &&
                   client_session_head(dot + 1) >= 0
               ? dot + 1
               : NULL;
}

enum run_phase cloud_id_phase(const char *text)
{
    return span_starts_with(span_of(text), "apply-") ? PHASE_APPLY : PHASE_PLAN;
}

enum status cloud_id_parse(const char *text, const char *kind, int64_t *number, struct name *name,
                           struct error *err)
{
    struct span plain = span_of(text);
    struct span field;
    SCOPED(buf) decoded = {0};
    int64_t counted = 0;
    struct name named;

    if (text != NULL && cloud_id_session(text) != NULL) {
        plain.len = strcspn(text, ".");
    }
    struct span rest = plain;
    span_cut(&rest, '-', &field);
    SCOPED_FREE char *found = span_dup(field);

    /* The id must encode back to the same text, so that nothing has two ids. */
    if ((kind != NULL && !text_equals(found, kind)) ||
        !(text_equals(found, UNNUMBERED_KIND) ||
          (span_cut(&rest, '-', &field) && text_to_number(field, ENTRY_NUMBER_MAX, &counted) &&
           counted > 0)) ||
        !text_add_base64url_decoded(&decoded, rest) ||
        name_parse(buf_text(&decoded), &named, err) != ST_OK ||
        !span_equals(span_of(cloud_id_of(found, counted, &named).text), plain)) {
        return error_set(err, ST_INVALID,
                         "that is no id that this server gave out for such a thing. If it is from "
                         "a saved plan of another server, plan again");
    }
    *number = counted;
    *name = named;
    return ST_OK;
}
