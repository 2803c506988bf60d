#include "backend/api/consumers.h"

#include "backend/api/access.h"
#include "backend/api/reads.h"
#include "backend/api/unmatched.h"
#include "backend/insight/consumers.h"

static bool may_read_state(void *exchange, const char *name)
{
    return access_allows(exchange, ACTION_READ, name);
}

static void note_references_read(const struct exchange *exchange, const json_t *consumers)
{
    for (size_t i = 0; i < json_array_size(consumers); i++) {
        struct consumer consumer = consumer_decode(json_array_get(consumers, i));

        if (consumer.reference.host != NULL || consumer.reference.location != NULL) {
            reads_note(exchange, GIVES_REFERENCES, (struct access_row){.state = consumer.state});
        }
    }
}

enum status consumers_for_caller(struct exchange *exchange, const struct name *name, json_t **reply,
                                 struct error *err)
{
    const struct consumers_query query = {
        .name = name,
        .may_see = {access_shows, exchange},
        .may_read = {may_read_state, exchange},
    };
    enum status status =
        consumers_find(exchange->options->index, exchange->ledger, &query, reply, err);

    if (status == ST_OK) {
        note_references_read(exchange, json_object_get(*reply, "consumers"));
        doc_set_flag(*reply, "all_states",
                     access_allows(exchange, name != NULL ? ACTION_AUDIT : ACTION_READ, NULL));
    }
    return status;
}

enum status consumers_list(struct exchange *exchange, struct error *err)
{
    const struct name *name = exchange->name.text[0] != '\0' ? &exchange->name : NULL;
    json_auto_t *reply = NULL;
    enum status status = consumers_for_caller(exchange, name, &reply, err);

    if (status == ST_OK && name != NULL &&
        json_array_size(json_object_get(reply, "consumers")) == 0) {
        status = unmatched_check_state(exchange, name, err);
    }
    return status == ST_OK ? exchange_reply_large(exchange, json_incref(reply), err) : status;
}
