#include "cli/output/consumers.h"

#include "backend/insight/consumers.h"
#include "cli/output/output.h"
#include "cli/output/table.h"

static void add_gaps(struct buf *out, const json_t *reply)
{
    const json_t *gaps = json_object_get(reply, "gaps");

    for (size_t i = 0; i < json_array_size(gaps); i++) {
        struct consumer_gap gap = consumer_gap_decode(json_array_get(gaps, i));

        output_add_line(out, "Cannot tell what %s%s%s reads: %s",
                        gap.address != NULL ? gap.address : "", gap.address != NULL ? " in " : "",
                        gap.state, gap.message);
    }
    if (!field_get_boolean(reply, "all_states")) {
        output_add_line(out, "States outside your token's grants were not checked.");
    }
}

void consumers_add(struct buf *out, const json_t *reply)
{
    static const struct column columns[] = {
        {"STATE", "state", .cell = cell_text},
        {"DATA SOURCE", "address", .cell = cell_text},
        {"VIA", "via", cell_text, .optional = true},
        {"HOST", "host", cell_text, .optional = true},
        {"READS", "location", cell_text, .optional = true},
        {0},
    };
    const json_t *rows = json_object_get(reply, "consumers");

    if (json_array_size(rows) > 0) {
        table_add(out, columns, rows);
    }
    add_gaps(out, reply);
}
