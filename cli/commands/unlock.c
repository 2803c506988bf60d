#include "base/text.h"
#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"

/* From the list of locks, since a name without a version has no row, but may be locked. */
static const json_t *find_lock(const json_t *reply, const char *name)
{
    const json_t *locks = json_object_get(reply, "locks");

    for (size_t i = 0; i < json_array_size(locks); i++) {
        if (text_equals(doc_text(json_array_get(locks, i), "name", NULL), name)) {
            return json_array_get(locks, i);
        }
    }
    return NULL;
}

static enum status force_off(struct invocation *in, const json_t *lock, json_t **reply,
                             struct error *err)
{
    json_auto_t *request = json_object();

    output_add_line(&in->out, "This forces the lock off %s:", in->state.text);
    describe_lock(&in->out, "Lock:", lock);
    if (text_equals(doc_text(lock, "kind", NULL), "client")) {
        output_add_line(&in->out, "If that run is still going, its writes will be refused, and "
                                  "kept for `tfledger adopt`.");
    }
    doc_copy_member(request, lock, "id");
    return change_post(in, "unlock", request, reply, err);
}

static enum status run(struct invocation *in, struct error *err)
{
    json_auto_t *locks = NULL;
    json_auto_t *reply = NULL;
    enum status status = client_list(in->client, "/v1/locks", "locks", 0, &locks, err);
    const json_t *lock = find_lock(locks, in->state.text);

    if (lock != NULL) {
        status = force_off(in, lock, &reply, err);
    } else if (status == ST_OK) {
        json_auto_t *head = NULL;

        status = change_read_head(in, &head, err);
        reply = json_pack("{sn}", "released");
    }
    if (status != ST_OK) {
        return status;
    }
    bool released = json_is_object(json_object_get(reply, "released"));
    SCOPED_FREE char *sentence =
        mem_printf("%s %s.", in->state.text, released ? "is unlocked" : "is not locked");
    change_report(in, reply, sentence);
    return ST_OK;
}

const struct command command_unlock = {
    .name = "unlock",
    .operands = "NAME",
    .summary = "Force a lock off, or end a hold",
    .details = "Only the lock that was shown is released, and that is recorded.",
    .example = "tfledger unlock prod/network --reason 'the runner died'",
    .flags = {&flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .names_state = true,
    .calls_server = true,
    .run = run,
};
