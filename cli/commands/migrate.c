#include "cli/client/client.h"
#include "cli/import_run.h"
#include "cli/migrate_copy.h"
#include "migrate/sources/table.h"
#include "settings/credential.h"

/* clang-format off */
static const struct flag flag_prefix = {"prefix", "FOLDER", .help = "Put every name under this, after any mapping"};
static const struct flag flag_map = {"map", "FROM=TO", "Rename the state whose name or source is FROM. If FROM ends in /, rename all states under it. If TO is -, leave them out", .repeats = true};
static const struct flag flag_map_file = {"map-file", "FILE", .help = "Read one FROM=TO from each line of this file"};
static const struct flag flag_only = {"only", "NAME", "Bring only this state. With --force, put it back even if the source has nothing new", .repeats = true};
static const struct flag flag_key_prefix = {"workspace-key-prefix", "PREFIX", .help = "From s3: where workspaces are (default: env:)"};
static const struct flag flag_lock_address = {"lock-address", "URL", .help = "From http: where to lock (default: SOURCE; GitLab's /lock)"};
static const struct flag flag_lock_method = {"lock-method", "METHOD", .help = "From http: how to lock (default: LOCK; GitLab's POST)"};
static const struct flag flag_unlock_address = {"unlock-address", "URL", .help = "From http: where to unlock (default: the lock address)"};
static const struct flag flag_unlock_method = {"unlock-method", "METHOD", .help = "From http: how to unlock (default: UNLOCK; GitLab's DELETE)"};
static const struct flag flag_no_lock = {"no-lock", .help = "From http: read without taking the lock"};
static const struct flag flag_check = {"check", .help = "Change nothing, and exit with 1 if the source has a version or a state that tfledger lacks"};
/* clang-format on */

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

static enum status run_migrate(struct invocation *in, struct error *err)
{
    struct source_options options = {
        .settings = &in->settings,
        .clock = &system_clock,
        .stop = import_interrupted(),
        .workspace_key_prefix = invocation_value(in, &flag_key_prefix),
        .lock_address = invocation_value(in, &flag_lock_address),
        .lock_method = invocation_value(in, &flag_lock_method),
        .unlock_address = invocation_value(in, &flag_unlock_address),
        .unlock_method = invocation_value(in, &flag_unlock_method),
        .no_lock = invocation_has(in, &flag_no_lock),
    };
    SCOPED(credential) own = {0};
    SCOPED(naming) naming = {0};
    SCOPED(source) source = {0};
    SCOPED(migration) migration = {.source = &source, .is_check = invocation_has(in, &flag_check)};
    SCOPED(strings) only = {0};
    enum status status = read_naming(in, &naming, err);

    invocation_values(in, &flag_only, &only);
    if (status != ST_OK) {
        return status;
    }
    if (migration.is_check &&
        (invocation_has(in, &flag_force) || in->settings.store.source == SOURCE_FLAG)) {
        return error_set(err, ST_INVALID,
                         "--check goes with neither --force nor --store; use --dry-run");
    }
    /* Only the flag counts: the variable and the settings file name a server's store, which must
     * not be written to. */
    if (in->settings.store.source == SOURCE_FLAG) {
        return migrate_copy_store(in, naming.prefix != NULL || naming.count + only.count > 0, err);
    }
    if (options.no_lock && (options.lock_address != NULL || options.lock_method != NULL)) {
        return error_set(err, ST_INVALID, "--no-lock takes no lock; drop it, or the --lock- flags");
    }
    status = client_open(&in->settings, &in->client, err);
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
    .summary = "Bring in a whole folder, bucket or service",
    .details = "Every state comes with its history, and keeps its bytes, lineage, serial and "
               "times. You can interrupt the command, and run it again to bring only what is new. "
               "It names the data sources that still read the source. "
               "docs/reference/migration-sources.md lists the kinds of SOURCE.",
    .example = "tfledger migrate s3://old-states/teams --prefix legacy --dry-run",
    .flags = {&flag_dry_run, &flag_check, &flag_only, &flag_prefix, &flag_map, &flag_map_file,
              &flag_key_prefix, &flag_lock_address, &flag_lock_method, &flag_unlock_address,
              &flag_unlock_method, &flag_no_lock, &flag_force, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT | FOR_STORE | FOR_REWRITE,
    .opens_no_client = true,
    .run = run_migrate,
};
