#include "cli/migrate_sources.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/client/change.h"
#include "cli/output/output.h"
#include "migrate/copy.h"
#include "migrate/other_store.h"

const struct flag flag_workspace_key_prefix = {
    "workspace-key-prefix", "PREFIX", .help = "From s3: where workspaces are (default: env:)"};
const struct flag flag_lock_address = {
    "lock-address", "URL", .help = "From http: where to lock (default: SOURCE; GitLab's /lock)"};
const struct flag flag_lock_method = {
    "lock-method", "METHOD", .help = "From http: how to lock (default: LOCK; GitLab's POST)"};
const struct flag flag_unlock_address = {
    "unlock-address", "URL", .help = "From http: where to unlock (default: the lock address)"};
const struct flag flag_unlock_method = {
    "unlock-method", "METHOD",
    .help = "From http: how to unlock (default: UNLOCK; GitLab's DELETE)"};
const struct flag flag_no_lock = {"no-lock", .help = "From http: read without taking the lock"};

enum status migrate_read_source_flags(const struct invocation *in, struct source_options *options,
                                      struct error *err)
{
    options->workspace_key_prefix = invocation_value(in, &flag_workspace_key_prefix);
    options->lock_address = invocation_value(in, &flag_lock_address);
    options->lock_method = invocation_value(in, &flag_lock_method);
    options->unlock_address = invocation_value(in, &flag_unlock_address);
    options->unlock_method = invocation_value(in, &flag_unlock_method);
    options->no_lock = invocation_has(in, &flag_no_lock);
    if (options->no_lock && (options->lock_address != NULL || options->lock_method != NULL)) {
        return error_set(err, ST_INVALID, "--no-lock takes no lock; drop it, or the --lock- flags");
    }
    return ST_OK;
}

/* Threads arrive out of turn, so `self` holds the percentage that is shown. */
static void show_progress(void *self, size_t done, size_t total)
{
    size_t *shown = self;

    flockfile(stderr);
    if (done * 100 / total > *shown) {
        *shown = done * 100 / total;
        fprintf(stderr, "\r\x1b[K%s: %zu%%", done == total ? "Finishing" : "Copying", *shown);
    }
    funlockfile(stderr);
}

static void add_report(struct invocation *in, const struct copy_report *report, bool finished)
{
    bool dry_run = invocation_has(in, &flag_dry_run);

    if (invocation_has(in, &flag_json)) {
        json_auto_t *fields = json_pack(
            "{sb sb sI sI sI sI so so}", "dry_run", dry_run, "finished", finished, "journals",
            (json_int_t)report->journals, "entries", (json_int_t)report->entries, "added",
            (json_int_t)report->added, "replaced", (json_int_t)report->replaced, "problems",
            doc_strings(&report->problems), "notes", doc_strings(&report->notes));

        output_add_json(&in->out, fields);
        return;
    }
    for (size_t i = 0; i < report->notes.count; i++) {
        output_add_line(&in->out, "Note: %s", report->notes.items[i]);
    }
    for (size_t i = 0; i < report->problems.count; i++) {
        output_add_line(&in->out, "Problem: %s", report->problems.items[i]);
    }
    if (finished) {
        output_add_line(&in->out, "Journals: %zu. Entries: %zu, of which %zu %s and %zu replaced.",
                        report->journals, report->entries, report->added,
                        dry_run ? "would be added" : "were added", report->replaced);
    }
    if (finished && !dry_run && report->problems.count == 0) {
        output_add_line(&in->out,
                        "To switch: stop the old servers, run this once more, and start them with "
                        "--store %s",
                        in->settings.store.text);
    }
}

static enum status check_destination(const struct invocation *in, bool renames,
                                     const struct source_options *options, struct error *err)
{
    struct span to = span_of(in->settings.store.text);

    if (in->settings.url.source == SOURCE_FLAG) {
        return error_set(err, ST_INVALID,
                         "--store copies without a server; drop it, or drop --url");
    }
    if (!span_starts_with(to, "s3://") &&
        (!span_starts_with(to, "file:") || span_equals(to, SPAN("file:")) ||
         span_starts_with(to, "file:~"))) {
        return error_set(err, ST_INVALID,
                         "--store must be file:DIR, without a ~, or s3://BUCKET/PREFIX");
    }
    if (renames || invocation_has(in, &flag_force)) {
        return error_set(
            err, ST_INVALID,
            "--store makes a verbatim copy, which takes every state, and neither renames nor "
            "replaces. For "
            "that, start a server on the new store, and give --url in place of --store");
    }
    if (!other_store_is_at(invocation_operand(in, 0), options)) {
        return error_set(err, ST_INVALID,
                         "--store copies a tfledger store, and no store's marker could be read at "
                         "SOURCE. Check it; for any other source, start a server, and give --url "
                         "in place of --store");
    }
    return ST_OK;
}

static enum status copy(struct invocation *in, struct copy_plan *plan, struct error *err)
{
    SCOPED(other_store) to = {0};
    SCOPED(copy_report) report = {0};
    enum status status =
        other_store_open(&to, in->settings.store.text, !plan->dry_run, &plan->options, err);

    if (status != ST_OK && (status != ST_ABSENT || !plan->dry_run)) {
        return status;
    }
    plan->to = to.retrying;
    plan->on_progress = isatty(STDERR_FILENO) == 1 ? show_progress : NULL;
    status = copy_store(plan, &report, err);
    if (plan->on_progress != NULL) {
        fputs("\r\x1b[K", stderr);
    }
    add_report(in, &report, status == ST_OK);
    if (status == ST_OK && report.problems.count > 0) {
        return error_set(err, ST_DAMAGED, "all but what the problems name %s copied",
                         plan->dry_run ? "would be" : "was");
    }
    return status;
}

enum status migrate_copy_verbatim(struct invocation *in, bool renames, bool *handled,
                                  struct error *err)
{
    SCOPED(other_store) from = {0};
    size_t percent_shown = 0;
    struct copy_plan plan = {.self = &percent_shown,
                             .options = {.settings = &in->settings, .clock = &system_clock},
                             .dry_run = invocation_has(in, &flag_dry_run)};

    /* The variable and the settings file name a server's store, which must not be written to. */
    *handled = in->settings.store.source == SOURCE_FLAG;
    if (!*handled) {
        return ST_OK;
    }
    enum status status = check_destination(in, renames, &plan.options, err);
    if (status == ST_OK) {
        status = other_store_open(&from, invocation_operand(in, 0), false, &plan.options, err);
    }
    if (status == ST_OK && !plan.dry_run) {
        output_add_line(
            &in->out, "This copies all of %s, tokens too, to %s. No server may run on the latter.",
            store_location(from.bare), in->settings.store.text);
        status = change_confirm(in, err);
    }
    plan.from = from.retrying;
    return status == ST_OK ? copy(in, &plan, err) : status;
}
