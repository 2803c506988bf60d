#include "cli/output/import_report.h"

#include <inttypes.h>
#include <string.h>

#include "cli/client/client.h"
#include "cli/output/backend_block.h"
#include "cli/output/consumers.h"
#include "cli/output/describe.h"
#include "cli/output/force_command.h"
#include "cli/output/import_settings.h"
#include "cli/output/output.h"
#include "cli/output/table.h"

enum {
    BLOCKS_MAX = 5
};

#define WORKSPACE_WARNING                                                                          \
    "terraform.workspace is always \"default\" on the http backend. A configuration that reads "   \
    "it would replace resources, and belongs on `cloud {}` instead."

static bool has_arrived(const struct migration_item *item)
{
    return item->message == NULL && item->head.record.content.size != NUMBER_NONE;
}

/* Whether its stack keeps its `cloud {}` block. */
static bool is_workspace(const struct migration_item *item)
{
    return item->settings != NULL;
}

static json_t *describe_item(const struct invocation *in, const struct migration_item *item)
{
    json_t *row = json_object();

    doc_set_text(row, "source", item->state->origin);
    doc_set_text(row, "name", item->name.text[0] != '\0' ? item->name.text : item->wanted);
    doc_set_text(row, "workspace", item->state->workspace);
    doc_set_text(row, "result", outcome_name(item->outcome));
    doc_set_text(row, "message", item->message);
    if (item->head.version > 0) {
        doc_set_number(row, "imported", item->brought);
        doc_copy_member(row, item->head.json, "version");
        doc_copy_member(row, item->head.json, "serial");
        doc_copy_member(row, item->head.json, "lineage");
        doc_copy_member(row, item->head.json, "importing");
    }
    if (item->head.record.kind == KIND_DELETE) {
        doc_set_flag(row, "deleted", true);
    }
    if (item->needs_force) {
        SCOPED_FREE char *command = force_command(in, item->wanted);

        doc_set_text(row, "command", command);
    }
    json_object_set(row, "replaces", item->replaced);
    json_object_set_new(row, "skipped", doc_strings(&item->skipped));
    json_object_set_new(row, "settings", import_settings_describe(item));
    json_object_set_new(row, "notes", doc_strings(&item->notes));
    return row;
}

static json_t *describe_items(const struct invocation *in, const struct migration *migration)
{
    json_t *rows = json_array();

    for (size_t i = 0; i < migration->count; i++) {
        json_array_append_new(rows, describe_item(in, &migration->items[i]));
    }
    return rows;
}

static void cell_serial(struct buf *out, const json_t *row, const char *key)
{
    if (doc_flag(row, "deleted")) {
        buf_add_text(out, "deleted");
    } else {
        cell_number(out, row, key);
    }
}

static void cell_result(struct buf *out, const json_t *row, const char *key)
{
    cell_text(out, row, key);
    buf_add_text(out, json_object_get(row, "replaces") != NULL ? " by force" : "");
}

static void add_replaced(struct buf *out, const struct migration_item *item, bool is_done)
{
    int64_t number = version_row_decode(item->replaced).version;

    output_add_line(out, "%s version %" PRId64 " of %s:", is_done ? "Replaced" : "Would replace",
                    number, item->name.text);
    describe_version(out, "", item->replaced);
    if (is_done && kind_of(item->replaced) != KIND_DELETE) {
        output_add_line(out, "  To bring it back, run: tfledger rollback %s %" PRId64,
                        name_as_word(&item->name).text, number);
    }
}

static const char *message_heading(enum outcome outcome)
{
    return outcome == OUTCOME_EXCLUDED ? "Excluded" : outcome == OUTCOME_LEFT ? "Left" : "Failed:";
}

void import_report_states(struct invocation *in, const struct migration *migration)
{
    struct buf *out = &in->out;
    static const struct column columns[] = {
        {"NAME", "name", cell_text, false, false},
        {"RESULT", "result", cell_result, false, false},
        {"NEW VERSIONS", "imported", cell_number, true, true},
        {"SERIAL", "serial", cell_serial, true, true},
        {"WORKSPACE", "workspace", cell_text, false, true},
        {"SOURCE", "source", cell_text, false, false},
        {0},
    };
    json_auto_t *rows = describe_items(in, migration);

    table_add(out, columns, rows);
    for (size_t i = 0; i < migration->count; i++) {
        const struct migration_item *item = &migration->items[i];

        for (size_t j = 0; j < item->skipped.count; j++) {
            output_add_line(out, "Skipped an old version of %s: %s", item->name.text,
                            item->skipped.items[j]);
        }
        if (item->replaced != NULL) {
            add_replaced(out, item, migration->mode == MIGRATION_WRITE);
        }
        import_settings_add(out, item);
        if (item->message != NULL) {
            output_add_line(out, "%s %s (%s): %s", message_heading(item->outcome), item->wanted,
                            item->state->origin, item->message);
        }
        if (item->needs_force) {
            output_add_line(out,
                            "  To make the source's version current for this one state, run: %s",
                            doc_text(json_array_get(rows, i), "command", ""));
        }
    }
}

static void add_block(struct invocation *in, const struct name *name)
{

    buf_add_char(&in->out, '\n');
    output_add_line(
        &in->out,
        "For %s, put this in place of the backend or cloud block. `tfledger backend %s` prints it:",
        name->text, name_as_word(name).text);
    buf_add_char(&in->out, '\n');
    backend_block_add(&in->out, client_url(in->client), name, "  ");
}

static void add_switch(struct invocation *in, const struct migration *migration)
{
    size_t arrived = 0;
    bool has_workspace = false;

    for (size_t i = 0; i < migration->count; i++) {
        const struct migration_item *item = &migration->items[i];

        if (has_arrived(item) && item->outcome != OUTCOME_MOVED_ON && !is_workspace(item)) {
            has_workspace |= item->state->workspace != NULL;
            if (arrived++ < BLOCKS_MAX) {
                add_block(in, &item->name);
            }
        }
    }
    if (arrived == 0) {
        return;
    }
    if (arrived > BLOCKS_MAX) {
        buf_printf(
            &in->out,
            "\nThe other %zu differ only in the name; `tfledger backend NAME` prints each block.\n",
            arrived - BLOCKS_MAX);
    }
    buf_add_text(
        &in->out,
        "\nMove any local terraform.tfstate* out of the stack's folder, and run this there, with "
        "tofu\nor terraform. The plan should show no changes.\n\n  eval \"$(tfledger env)\"\n");
    if (has_workspace) {
        buf_add_text(&in->out, "  unset TF_WORKSPACE; rm -f .terraform/environment   # clears the "
                               "selected workspace\n");
    }
    buf_add_text(&in->out, "  terraform init -reconfigure\n  terraform plan\n");
    if (has_workspace) {
        buf_add_text(&in->out, "\nWarning: " WORKSPACE_WARNING "\n");
    }
}

static void add_cloud_switch(struct invocation *in, const struct migration *migration)
{
    bool any = false;

    for (size_t i = 0; i < migration->count; i++) {
        any |= migration->items[i].taken != NULL && migration->items[i].outcome != OUTCOME_MOVED_ON;
    }
    if (!any) {
        return;
    }
    bool has_tls = span_starts_with(span_of(client_url(in->client)), "https://");
    const char *rest = has_tls ? client_url(in->client) + strlen("https://") : "HOST";
    SCOPED_FREE char *host = span_dup((struct span){rest, strcspn(rest, "/")});

    buf_add_text(&in->out,
                 "\nIn each workspace's cloud block and terraform_remote_state, set:\n\n");
    output_add_line(&in->out, "  hostname = \"%s\"", host);
    buf_add_text(&in->out,
                 has_tls ? "\n"
                         : "\nHOST is where this server has HTTPS, on which the clients insist.\n");
    buf_add_text(&in->out,
                 "Then run this, with tofu or terraform. The plan should show no changes.\n\n");
    output_add_line(&in->out, "  terraform login %s", host);
    buf_add_text(&in->out, "  rm -f .terraform/terraform.tfstate   # forgets the old host\n  "
                           "terraform init\n  terraform plan\n");
}

static void add_json(struct invocation *in, const struct migration *migration, bool is_dry)
{
    json_t *rows = describe_items(in, migration);
    json_auto_t *report = json_pack("{sb sI so}", "dry_run", is_dry, "imported",
                                    (json_int_t)migration->versions_done, "states", rows);

    for (size_t i = 0; i < migration->count; i++) {
        const struct migration_item *item = &migration->items[i];
        SCOPED_FREE char *address = has_arrived(item) && !is_dry
                                        ? backend_address(client_url(in->client), &item->name)
                                        : NULL;

        doc_set_text(json_array_get(rows, i), "address", address);
        doc_set_text(json_array_get(rows, i), "warning",
                     item->state->workspace != NULL && !is_workspace(item) ? WORKSPACE_WARNING
                                                                           : NULL);
    }
    json_object_set(report, "readers", migration->readers);
    output_add_json(&in->out, report);
}

static void add_readers(struct buf *out, const json_t *readers)
{
    if (json_array_size(json_object_get(readers, "consumers")) > 0) {
        output_add_line(out, "These data sources still read the source, and get outdated outputs "
                             "once the stack that they read has switched:");
    }
    if (readers != NULL) {
        consumers_add(out, readers);
    }
}

void import_report(struct invocation *in, const struct migration *migration)
{
    bool is_dry = migration->mode == MIGRATION_DRY_RUN;
    size_t compared = 0;

    if (invocation_has(in, &flag_json)) {
        add_json(in, migration, is_dry);
        return;
    }
    if (migration->count > 0) {
        import_report_states(in, migration);
    }
    add_readers(&in->out, migration->readers);
    if (is_dry) {
        output_add_line(&in->out, "This was a %s: nothing was changed.",
                        migration->is_check ? "check" : "dry run");
        return;
    }
    for (size_t i = 0; i < migration->count; i++) {
        compared += migration->items[i].outcome == OUTCOME_IMPORTED
                        ? (size_t)migration->items[i].brought
                        : 0;
    }
    if (compared > 0) {
        output_add_line(&in->out, "New versions, read back and found equal: %zu.", compared);
    }
    add_switch(in, migration);
    add_cloud_switch(in, migration);
}
