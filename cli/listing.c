#include "cli/listing.h"

#include "cli/client.h"
#include "cli/output.h"

enum status listing_print(struct invocation *in, const char *path, const struct listing *listing,
                          struct error *err)
{
    json_auto_t *reply = NULL;
    int64_t limit = 0;
    enum status status = argument_number(invocation_value(in, &flag_limit), "--limit", &limit, err);

    if (status == ST_OK) {
        status = client_list(in->client, path, listing->key, limit, &reply, err);
    }
    if (status != ST_OK) {
        return status;
    }
    const json_t *rows = json_object_get(reply, listing->key);
    if (invocation_has(in, &flag_json)) {
        output_add_json(&in->out, reply);
    } else if (json_array_size(rows) == 0) {
        output_add_line(&in->out, "%s", listing->none);
    } else {
        table_add(&in->out, listing->columns, rows);
    }
    return ST_OK;
}
