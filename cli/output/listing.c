#include "cli/output/listing.h"

#include "cli/client/client.h"
#include "cli/output/output.h"

enum status listing_fetch(struct invocation *in, const char *path, const char *key, json_t **reply,
                          struct error *err)
{
    int64_t limit = 0;
    enum status status = argument_number(invocation_value(in, &flag_limit), "--limit", &limit, err);

    return status == ST_OK ? client_list(in->client, path, key, limit, reply, err) : status;
}

void listing_add(struct invocation *in, const json_t *reply, const struct listing *listing)
{
    const json_t *rows = json_object_get(reply, listing->key);

    output_set_json(in, reply);
    if (json_array_size(rows) == 0) {
        output_add_line(&in->out, "%s", listing->none);
    } else {
        table_add(&in->out, listing->columns, rows);
    }
}

enum status listing_print(struct invocation *in, const char *path, const struct listing *listing,
                          struct error *err)
{
    json_auto_t *reply = NULL;
    enum status status = listing_fetch(in, path, listing->key, &reply, err);

    if (status == ST_OK) {
        listing_add(in, reply, listing);
    }
    return status;
}

enum status listing_run(struct invocation *in, struct error *err)
{
    const struct listing *listing = in->command->listing;
    SCOPED_FREE char *path = client_path(&in->state, "%s", listing->key);

    return listing_print(in, path, listing, err);
}
