#include "tests/support/states.h"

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
