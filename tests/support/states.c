#include "tests/support/states.h"

#include <assert.h>
#include <string.h>

char *states_json(const char *text)
{
    char *json = mem_strdup(text);

    for (char *quote = strchr(json, '\''); quote != NULL; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    return json;
}

unsigned states_call(struct site *site, const char *method, const char *target, const char *text)
{
    SCOPED_FREE char *json = states_json(text);

    return site_call(site, method, target, json);
}

enum status states_split(struct span json, struct side *side, struct error *err)
{
    struct body_writer *writer = body_writer_new();

    body_writer_add(writer, json);
    side->body = body_writer_finish(writer);
    body_writer_free(writer);
    return side_split(side, err);
}

json_t *states_diff(const struct side *before, const struct side *after, enum diff_show show)
{
    json_auto_t *view = json_object();
    SCOPED_BODY *text = NULL;
    json_t *diff = NULL;
    struct error err;
    SCOPED(secrets) secrets = {0};
    enum status status = sides_add_secrets(before, after, NULL, &secrets, &err);

    assert(status == ST_OK);
    status = diff_write(before, after, &(struct diff_options){.show = show, .secrets = &secrets},
                        view, &text, &err);
    assert(status == ST_OK);
    status = body_parse(text, &diff, &err);
    assert(status == ST_OK && diff != NULL);
    return diff;
}

void states_add_counted(struct buf *out, int serial, const char *name, size_t count,
                        const char *attributes)
{
    buf_printf(
        out,
        "{\"version\":4,\"serial\":%d,\"lineage\":\"a\",\"resources\":[{\"mode\":\"managed\","
        "\"type\":\"thing\",\"name\":\"%s\",\"instances\":[",
        serial, name);
    for (size_t i = 0; i < count; i++) {
        buf_printf(out, "%s{\"index_key\":%zu,\"attributes\":{%s}}", i > 0 ? "," : "", i,
                   attributes);
    }
    buf_add_text(out, "]}]}");
}
