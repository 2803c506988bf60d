#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/output/describe.h"
#include "cli/output/listing.h"
#include "cli/output/output.h"

enum {
    PLACES_MAX = 50
};

static void cell_action(struct buf *out, const json_t *row, const char *key)
{
    cell_text(out, row, key);
    if (json_object_get(row, "since") != NULL) {
        buf_printf(out, " since version %" PRId64, doc_number(row, "since", 0));
    }
}

static const struct column columns[] = {
    {"VERSION", "version", cell_number, .right = true},
    {"ACTION", "action", .cell = cell_action},
    {"ADDRESS", "instance", .cell = cell_text},
    {"FROM", "from", cell_text, .optional = true},
    {"TIME", "time", .cell = cell_time},
    {"BY", .cell = cell_who},
    {"KIND", .cell = cell_kind},
    {"OPERATION", .cell = cell_operation, .optional = true},
    {"REASON", "reason", cell_text, .optional = true},
    {0},
};

/* A line for each instance of each version. */
static void add_table(struct buf *out, const json_t *versions)
{
    json_auto_t *rows = json_array();

    for (size_t i = 0; i < json_array_size(versions); i++) {
        const json_t *instances = json_object_get(json_array_get(versions, i), "instances");

        for (size_t k = 0; k < json_array_size(instances); k++) {
            const json_t *instance = json_array_get(instances, k);
            json_t *row = json_copy(json_array_get(versions, i));

            doc_copy_member(row, instance, "action");
            doc_copy_member(row, instance, "from");
            doc_set_text(row, "instance", doc_text(instance, "address", NULL));
            json_array_append_new(rows, row);
        }
    }
    table_add(out, columns, rows);
}

static void add_gaps(struct buf *out, const json_t *gaps)
{
    for (size_t i = 0; i < json_array_size(gaps); i++) {
        const json_t *gap = json_array_get(gaps, i);
        int64_t first = doc_number(gap, "first", 0);
        int64_t last = doc_number(gap, "last", 0);
        SCOPED_FREE char *which = first == last
                                      ? mem_printf("Version %" PRId64, first)
                                      : mem_printf("Versions %" PRId64 " to %" PRId64, first, last);

        output_add_line(out, "%s cannot be read (%s), so changes there may be missing.", which,
                        doc_text(gap, "gap", ""));
    }
}

static bool list_has(const json_t *list, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_equal(json_array_get(list, i), value)) {
            return true;
        }
    }
    return false;
}

/* Prints the history at one place, a {"state", "address"}, and adds the places that it leads to. */
static enum status blame_place(struct invocation *in, const json_t *place, json_t *places,
                               json_t **reply, struct error *err)
{
    const char *address = doc_text(place, "address", "");
    struct name state;
    enum status status = name_parse(doc_text(place, "state", ""), &state, err);

    if (status != ST_OK) {
        return status;
    }
    SCOPED_FREE char *path = client_path(&state, "blame");
    client_path_add_query(&path, "address", address);
    status = listing_fetch(in, path, "versions", reply, err);
    if (status != ST_OK) {
        return status;
    }
    const json_t *versions = json_object_get(*reply, "versions");
    if (json_array_size(versions) == 0) {
        output_add_line(&in->out, "No version was found to hold %s.", address);
    } else {
        add_table(&in->out, versions);
    }
    add_gaps(&in->out, json_object_get(*reply, "gaps"));
    for (size_t i = 0; i < json_array_size(versions); i++) {
        const json_t *version = json_array_get(versions, i);
        json_t *across = json_object_get(version, "across");

        if (across == NULL && json_object_get(version, "move") != NULL) {
            output_add_line(&in->out,
                            "Version %" PRId64
                            " is a move, and you may not see the history of the other state.",
                            doc_number(version, "version", 0));
        } else if (across != NULL && !list_has(places, across)) {
            json_array_append(places, across);
        }
    }
    return ST_OK;
}

static enum status run_blame(struct invocation *in, struct error *err)
{
    json_auto_t *places = json_pack("[{ss so}]", "state", in->state.text, "address",
                                    doc_string(invocation_operand(in, 1)));
    json_auto_t *elsewhere = json_array();
    json_auto_t *reply = NULL;
    enum status status = blame_place(in, json_array_get(places, 0), places, &reply, err);
    int64_t pending = doc_number(reply, "pending", 0);

    for (size_t i = 1; status == ST_OK && i < json_array_size(places) && i < PLACES_MAX; i++) {
        json_t *place = json_array_get(places, i);
        json_auto_t *other = NULL;

        buf_add_char(&in->out, '\n');
        output_add_line(&in->out, "In %s, as %s:", doc_text(place, "state", ""),
                        doc_text(place, "address", ""));
        status = blame_place(in, place, places, &other, err);
        if (status == ST_OK) {
            pending += doc_number(other, "pending", 0);
            json_object_update(other, place);
            json_array_append(elsewhere, other);
            json_object_set(reply, "elsewhere", elsewhere);
        } else if (status == ST_REFUSED) {
            output_add_line(&in->out, "Nothing is shown: %s.", err->message);
            status = ST_OK;
        }
    }
    if (status != ST_OK) {
        return status;
    }
    if (json_array_size(places) > PLACES_MAX) {
        output_add_line(&in->out, "There are further moves. Give a narrower address to see them.");
    }
    output_set_json(in, reply);
    return pending == 0
               ? ST_OK
               : error_set(err, ST_FAILED,
                           "this is incomplete: %" PRId64 " versions are not indexed yet. Run it "
                           "again, and it goes on from there",
                           pending);
}

const struct command command_blame = {
    .name = "blame",
    .operands = "NAME ADDRESS",
    .summary = "List the versions that changed a resource",
    .details = "It lists each version that added, changed, moved or removed what ADDRESS names: an "
               "instance, a resource, a module or an output, written as in Terraform. It follows a "
               "move into the other state, if you may see that.",
    .example = "tfledger blame prod/network aws_db_instance.main",
    .flags = {&flag_limit, &flag_json},
    .groups = FOR_CLIENT | FOR_STORE,
    .run = run_blame,
};
