#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/output/describe.h"
#include "cli/output/listing.h"
#include "cli/output/output.h"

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

static enum status run_blame(struct invocation *in, struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "blame");
    json_auto_t *reply = NULL;

    client_path_add_query(&path, "address", invocation_operand(in, 1));
    enum status status = listing_fetch(in, path, "versions", &reply, err);
    if (status != ST_OK) {
        return status;
    }
    const json_t *versions = json_object_get(reply, "versions");
    output_set_json(in, reply);
    if (json_array_size(versions) == 0) {
        output_add_line(&in->out, "No version was found to hold %s.", invocation_operand(in, 1));
    } else {
        add_table(&in->out, versions);
    }
    add_gaps(&in->out, json_object_get(reply, "gaps"));
    return doc_flag(reply, "complete")
               ? ST_OK
               : error_set(err, ST_FAILED,
                           "this is incomplete: %" PRId64 " versions are not indexed yet. Run it "
                           "again, and it goes on from there",
                           doc_number(reply, "pending", 0));
}

const struct command command_blame = {
    .name = "blame",
    .operands = "NAME ADDRESS",
    .summary = "List the versions that changed a resource",
    .details = "It lists each version that added, changed, moved or removed what ADDRESS names: an "
               "instance, a resource, a module or an output, written as in Terraform.",
    .example = "tfledger blame prod/network aws_db_instance.main",
    .flags = {&flag_limit, &flag_json},
    .groups = FOR_CLIENT | FOR_STORE,
    .run = run_blame,
};
