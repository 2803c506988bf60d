#include "cli/client/client.h"
#include "cli/import_run.h"
#include "cli/migrate_sources.h"
#include "migrate/sources/table.h"
#include "settings/credential.h"

const struct flag flag_force = {
    .name = "force",
    .help = "Replace a state that has diverged here, or was here before. This is recorded"};
static const struct flag flag_prefix = {
    .name = "prefix", .shape = "FOLDER", .help = "Put every name under this, after any mapping"};
static const struct flag flag_map = {
    .name = "map",
    .shape = "FROM=TO",
    .help = "Rename a state, by its name or source; with FROM/ all under it. TO - leaves it out",
    .repeats = true};
static const struct flag flag_map_file = {
    .name = "map-file", .shape = "FILE", .help = "Read a FROM=TO from each line"};

static const struct flag flag_only = {
    .name = "only",
    .shape = "NAME",
    .help = "Bring only this state. With --force, put it back even if the source has nothing new",
    .repeats = true};

static enum status read_naming(const struct invocation *in, struct naming *naming,
                               struct error *err)
{
    const char *path = invocation_value(in, &flag_map_file);
    SCOPED(strings) rules = {0};
    enum status status = path == NULL ? ST_OK : naming_add_file(naming, path, err);

    naming->prefix = invocation_value(in, &flag_prefix);
    invocation_values(in, &flag_map, &rules);
    for (size_t i = 0; i < rules.count && status == ST_OK; i++) {
        status = naming_add_rule(naming, rules.items[i], err);
    }
    return status;
}

static enum status run(struct invocation *in, struct error *err)
{
    struct source_options options = {
        .settings = &in->settings, .clock = &system_clock, .stop = import_interrupted()};
    SCOPED(credential) own = {0};
    SCOPED(naming) naming = {0};
    SCOPED(source) source = {0};
    SCOPED(migration) migration = {.source = &source};
    SCOPED(strings) only = {0};
    bool handled = false;
    enum status status = read_naming(in, &naming, err);

    invocation_values(in, &flag_only, &only);
    if (status == ST_OK) {
        status = migrate_copy_verbatim(in, naming.prefix != NULL || naming.count + only.count > 0,
                                       &handled, err);
    }
    if (status != ST_OK || handled) {
        return status;
    }
    status = migrate_read_source_flags(in, &options, err);
    if (status == ST_OK) {
        status = client_open(&in->settings, &in->client, err);
    }
    if (status == ST_OK) {
        /* The client has read the same token, so this does not fail. */
        credential_for_client(&in->settings, &own, &(struct error){0});
        options.own_token = own.token;
        status = source_open(&source, invocation_operand(in, 0), &options, err);
    }
    if (status == ST_OK) {
        status = migration_plan(&migration, &naming, err);
    }
    if (status == ST_OK && only.count > 0) {
        status = migration_keep_only(&migration, &only, err);
    }
    return status != ST_OK
               ? status
               : import_run(in, &migration,
                            "This brings what is new. The source's states are not changed.", err);
}

const struct command command_migrate = {
    .name = "migrate",
    .operands = "SOURCE",
    .summary = "Bring every state of a folder, a bucket or a service in, with its history",
    .details = "Bytes, lineage, serial and times are kept. It can be interrupted, and run again to "
               "bring only what is new. docs/migrating.md lists the kinds of SOURCE.",
    .example = "tfledger migrate s3://old-states/teams --prefix legacy --dry-run",
    .flags = {&flag_dry_run, &flag_only, &flag_prefix, &flag_map, &flag_map_file,
              MIGRATE_SOURCE_FLAGS &flag_force, &flag_reason, &flag_yes, &flag_json},
    .groups = MIGRATE_GROUPS,
    .opens_no_client = true,
    .run = run,
};
