/* The commands about locks. */
#include "base/text.h"
#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/output/context.h"
#include "cli/output/describe.h"
#include "cli/output/listing.h"
#include "cli/output/output.h"

static const struct column columns[] = {
    {"NAME", "name", .cell = cell_text},
    {"OPERATION", .cell = cell_operation},
    {"BY", .cell = cell_who},
    {"AGE", "age_ms", cell_duration, .right = true},
    {"ID", "id", .cell = cell_text},
    {"NOTE", "info", cell_text, .optional = true},
    CONTEXT_COLUMNS,
    {0},
};

const struct command command_locks = {
    .name = "locks",
    .summary = "List the locks that are held",
    .details = "A name in brackets is the client's own claim.",
    .example = "tfledger locks",
    .flags = {&flag_json},
    .groups = FOR_CLIENT,
    .listing = &(const struct listing){"locks", "No locks.", columns},
    .run = listing_run,
};

static const struct flag flag_hold_reason = {
    "reason", "TEXT", "The reason, which clients that meet the hold are sent", .required = true};

static enum status run_lock(struct invocation *in, struct error *err)
{
    json_auto_t *head = NULL;
    json_auto_t *request = json_object();
    json_auto_t *reply = NULL;
    enum status status = change_read_head(in, &head, err);

    if (status != ST_OK) {
        return status;
    }
    output_add_line(&in->out,
                    "This holds %s, so that no client can plan or apply:", in->state.text);
    describe_version(&in->out, "State:", head);
    doc_set_number(request, "expect", doc_number(head, "version", 0));
    status = change_post(in, "hold", request, &reply, err);
    if (status == ST_OK) {
        change_report(in, reply, "%s is held. To release it: tfledger unlock %s", in->state.text,
                      name_as_word(&in->state).text);
    }
    return status;
}

const struct command command_lock = {
    .name = "lock",
    .operands = "NAME",
    .summary = "Hold a state for maintenance",
    .details = "Clients cannot lock or write the state until you run `unlock`, but `rollback` and "
               "`adopt` still work. OpenTofu shows the reason to whoever meets the hold. Terraform "
               "1.11 shows only the lock's ID.",
    .example = "tfledger lock prod/network --reason 'moving to the new VPC'",
    .flags = {&flag_hold_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_lock,
};

/* Looks in the list of locks, since a name without a version has no row, but may be locked. */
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

static enum status force_unlock(struct invocation *in, const json_t *lock, json_t **reply,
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

static enum status run_unlock(struct invocation *in, struct error *err)
{
    json_auto_t *locks = NULL;
    json_auto_t *reply = NULL;
    enum status status = client_list(in->client, "/v1/locks", "locks", 0, &locks, err);
    const json_t *lock = find_lock(locks, in->state.text);

    if (lock != NULL) {
        status = force_unlock(in, lock, &reply, err);
    } else if (status == ST_OK) {
        json_auto_t *head = NULL;

        status = change_read_head(in, &head, err);
        reply = json_pack("{sn}", "released");
    }
    if (status != ST_OK) {
        return status;
    }
    bool released = json_is_object(json_object_get(reply, "released"));
    change_report(in, reply, "%s %s.", in->state.text, released ? "is unlocked" : "is not locked");
    return ST_OK;
}

const struct command command_unlock = {
    .name = "unlock",
    .operands = "NAME",
    .summary = "Force a lock off, or end a hold",
    .details = "It releases only the lock that it showed you, and records that as an event. If "
               "there is no lock, it says so and exits with 0.",
    .example = "tfledger unlock prod/network --reason 'the runner died'",
    .flags = {&flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_unlock,
};
