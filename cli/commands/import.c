#include "base/text.h"
#include "cli/import_run.h"
#include "cli/output/output.h"
#include "migrate/file_set.h"

static enum status check_standard_input(const struct invocation *in, struct error *err)
{
    size_t uses = 0;

    for (size_t i = 1; i < in->operands.count; i++) {
        uses += text_equals(in->operands.items[i], "-");
    }
    if (uses > 1) {
        return error_set(err, ST_INVALID, "standard input can be read only once; give - once");
    }
    if (uses == 1 && !invocation_has(in, &flag_yes) && !invocation_has(in, &flag_dry_run)) {
        return error_set(
            err, ST_INVALID,
            "standard input holds the state, so it cannot answer a question; pass --yes");
    }
    return ST_OK;
}

static enum status run_import(struct invocation *in, struct error *err)
{
    SCOPED(source) source = {0};
    SCOPED(migration) migration = {.source = &source, .is_named = true};
    SCOPED(strings) problems = {0};
    SCOPED(buf) current = {0};
    enum status status = check_standard_input(in, err);

    if (status == ST_OK) {
        status = file_set_open(&source, in->state.text, in->operands.items + 1,
                               in->operands.count - 1, &problems, err);
    }
    for (size_t i = 0; i < problems.count; i++) {
        output_note("%s", problems.items[i]);
    }
    if (status == ST_OK) {
        status = migration_plan(&migration, &(struct naming){0}, err);
    }
    if (status != ST_OK) {
        return status;
    }
    file_set_describe(&source, &current);
    SCOPED_FREE char *summary =
        mem_printf("This makes %s the current version of %s.", current.data, in->state.text);
    status = import_run(in, &migration, summary, err);

    const struct migration_item *item = &migration.items[0];
    if (item->outcome == OUTCOME_MOVED_ON) {
        return error_refuse(err, CAUSE_STATE_EXISTS,
                            "%s has moved on here since this was imported, so it is not replaced. "
                            "To go back, use `tfledger rollback`, or pass --force",
                            in->state.text);
    }
    if (item->outcome == OUTCOME_UNCHANGED && in->operands.count > 2) {
        output_note(
            "the newest of these files is current already, and older ones cannot be put before it");
    }
    return status;
}

const struct command command_import = {
    .name = "import",
    .operands = "NAME FILE...",
    .summary = "Bring state files in, with lineage and serials",
    .details = "The files may come in any order: the highest serial becomes current, and the "
               "others its history. They may be UTF-16 or gzip, and - is standard input.",
    .example = "tfledger import prod/network terraform.tfstate terraform.tfstate.backup",
    .flags = {&flag_dry_run, &flag_force, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_import,
};
