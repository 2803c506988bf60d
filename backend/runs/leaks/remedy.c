#include "backend/runs/leaks/remedy.h"

#include <inttypes.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/records/event.h"
#include "backend/ledger/retention/pin.h"
#include "backend/runs/leaks/finding.h"
#include "backend/runs/runs.h"

void leak_site_release(struct leak_site *site)
{
    json_decref(site->runs_by_upload);
}

/* Without a `label`, it is named by its kind and number. What stays has no route. */
static void add_leak(struct leak_site *site, const struct entry *entry, struct leak leak)
{
    SCOPED_FREE char *key = entry_key(site->journal, entry->number);
    SCOPED_FREE char *label = mem_printf("%s %" PRId64, leak.kind, leak.number);
    json_auto_t *objects = json_pack("[s]", key);
    json_auto_t *empty = json_object();

    leak.state = site->state.text;
    leak.label = leak.label != NULL ? leak.label : label;
    leak.objects = objects;
    leak.body = leak.stays != NULL ? NULL : leak.body != NULL ? leak.body : empty;
    leak.route = leak.stays != NULL ? NULL : leak.route;
    leak.runs = leak.stays != NULL ? NULL : leak.runs;
    leaks_add(site->leaks, leak);
}

/* `status` is that of a dry run. One that is refused makes the leak stay, for the reason given. */
static enum status add_after_dry_run(struct leak_site *site, const struct entry *entry,
                                     struct leak leak, enum status status, struct error *err)
{
    if (status == ST_REFUSED || status == ST_DAMAGED) {
        leak.stays = cause_name(error_cause(status, err));
        leak.message = err->message;
    } else if (status != ST_OK) {
        return status;
    }
    add_leak(site, entry, leak);
    return ST_OK;
}

static enum status add_content(struct leak_site *site, const struct entry *entry, const char *kind,
                               struct purge_request request, struct error *err)
{
    json_auto_t *runs = json_array();
    json_auto_t *body = json_pack("{sI}", kind, (json_int_t)entry->number);
    struct quoting_purge quoting = {site->query->ledger, &request, runs, runs};
    struct leak leak = {
        .kind = kind, .number = entry->number, .route = "purge", .body = body, .runs = runs};

    request.name = &site->state;
    request.dry_run = true;
    return add_after_dry_run(site, entry, leak, runs_purge_quoting(&quoting, entry, err), err);
}

enum status remedy_for_version(struct leak_site *site, const struct entry *entry, struct body *body,
                               struct error *err)
{
    SCOPED(entry) retention = {0};
    struct leak leak = {.kind = "version", .number = entry->number};

    (void)body;
    if (entry->number == site->head) {
        leak.stays = "current";
        leak.message = "it is the current version. Apply a configuration without the secret";
        return add_after_dry_run(site, entry, leak, ST_OK, err);
    }
    enum status status = ledger_last_retention(site->query->ledger, &site->state, &retention, err);
    if (status == ST_OK && !doc_has_number(event_of(&retention).pins, entry->number)) {
        return add_content(site, entry, leak.kind, (struct purge_request){.version = entry->number},
                           err);
    }
    leak.stays = "pinned";
    leak.message = "it is pinned. Unpin it";
    return add_after_dry_run(site, entry, leak, status, err);
}

enum status remedy_for_refusal(struct leak_site *site, const struct entry *entry, struct body *body,
                               struct error *err)
{
    (void)body;
    return add_content(site, entry, "refusal", (struct purge_request){.refusal = entry->number},
                       err);
}

static void check_runs_are_on(const struct leak_site *site, struct leak *leak)
{
    if (!site->query->runs_are_on) {
        leak->stays = "runs_off";
        leak->message = "remote runs are off on this node. Use a node that has them on";
    }
}

static enum status add_run(struct leak_site *site, const struct entry *entry, int64_t number,
                           struct error *err)
{
    SCOPED(entry) head = {0};
    SCOPED_FREE char *key = mem_printf("%" PRId64, number);
    SCOPED_FREE char *route = mem_printf("runs/%" PRId64 "/purge", number);
    struct leak leak = {.kind = "run", .number = number, .route = route};
    enum status status =
        journal_head(ledger_journals(site->query->ledger), runs_of(&site->state).text, &head, err);

    if (json_object_get(run_record_decode(head.record).index.open, key) != NULL) {
        leak.stays = "open";
        leak.message = "it has not ended. Discard or cancel it";
    }
    check_runs_are_on(site, &leak);
    return add_after_dry_run(site, entry, leak, status, err);
}

enum status remedy_for_run_inputs(struct leak_site *site, const struct entry *entry,
                                  struct body *body, struct error *err)
{
    (void)body;
    return add_run(site, entry, run_record_decode(entry->record).run, err);
}

enum status remedy_for_run_log(struct leak_site *site, const struct entry *entry, struct body *body,
                               struct error *err)
{
    (void)body;
    return add_run(site, entry, log_record_decode(entry->record).run, err);
}

static enum status read_runs_by_upload(struct leak_site *site, struct error *err)
{
    struct journals *journals = ledger_journals(site->query->ledger);
    SCOPED(entry) head = {0};
    enum status status = journal_head(journals, runs_of(&site->state).text, &head, err);
    SCOPED(journal_iterator) steps =
        journal_forwards(journals, runs_of(&site->state).text, 1, head.number, err);

    site->runs_by_upload = json_object();
    for (const struct entry *step; (step = journal_next(&steps)) != NULL;) {
        struct run run = run_record_decode(step->record).state;
        SCOPED_FREE char *key = mem_printf("%" PRId64, run.own.upload);

        if (json_object_get(site->runs_by_upload, key) == NULL) {
            json_object_set_new(site->runs_by_upload, key, json_array());
        }
        json_t *runs = json_object_get(site->runs_by_upload, key);
        if (!doc_has_number(runs, run.number)) {
            json_array_append_new(runs, json_integer(run.number));
        }
    }
    return status == ST_OK ? steps.status : status;
}

enum status remedy_for_run_file(struct leak_site *site, const struct entry *entry,
                                struct body *body, struct error *err)
{
    struct file_record record = file_record_decode(entry->record);
    SCOPED_FREE char *key = mem_printf("%" PRId64, entry->number);

    (void)body;
    if (record.kind != KIND_UPLOAD) {
        return add_run(site, entry, record.run, err);
    }
    enum status status = site->runs_by_upload == NULL ? read_runs_by_upload(site, err) : ST_OK;
    const json_t *runs = json_object_get(site->runs_by_upload, key);

    if (status == ST_OK && runs == NULL) {
        struct leak leak = {.kind = "uploads",
                            .label = "all uploaded configurations that no run has used",
                            .route = "configurations/purge"};

        check_runs_are_on(site, &leak);
        add_leak(site, entry, leak);
    }
    for (size_t i = 0; status == ST_OK && i < json_array_size(runs); i++) {
        status = add_run(site, entry, json_integer_value(json_array_get(runs, i)), err);
    }
    return status;
}

static enum status add_current_variables(struct leak_site *site, const struct entry *entry,
                                         struct body *body, struct error *err)
{
    json_auto_t *document = NULL;
    enum status status = body_parse(body, &document, err);
    const json_t *variables = json_object_get(document, "variables");

    for (size_t i = 0; i < json_array_size(variables); i++) {
        const json_t *item = json_array_get(variables, i);
        SCOPED_FREE char *label = mem_printf("variable %s", variable_decode(item).key);

        text_finder_reset(site->finder);
        text_finder_add(site->finder, span_of(variable_decode(item).value));
        if (text_finder_has_found(site->finder)) {
            add_leak(
                site, entry,
                (struct leak){.kind = "variable",
                              .label = label,
                              .stays = "current",
                              .message = "it is the current value. Set another, or remove it"});
        }
    }
    return status;
}

static enum status add_earlier_variables(struct leak_site *site, const struct entry *entry,
                                         struct error *err)
{
    struct leak leak = {.kind = "values", .label = "all earlier values of its variables"};

    if (leaks_have(site->leaks, site->state.text, leak.label)) {
        return add_after_dry_run(site, entry, leak, ST_OK, err);
    }
    json_auto_t *runs = json_array();
    json_auto_t *report = NULL;
    struct purge_request of_runs = {&site->state, .dry_run = true};
    struct quoting_purge quoting = {site->query->ledger, &of_runs, runs, runs};
    enum status status = workspaces_purge(
        site->query->workspaces, &(struct workspace_request){.name = &site->state},
        (struct values_purge){true, runs_purge_planned_in, &quoting}, &report, err);
    /* With the revision, values that are replaced after this search do not go unseen. */
    SCOPED_FREE char *route =
        mem_printf("workspace/purge?revision=%s", field_get_text(report, "revision"));

    leak.route = route;
    leak.runs = runs;
    return add_after_dry_run(site, entry, leak, status, err);
}

enum status remedy_for_variables(struct leak_site *site, const struct entry *entry,
                                 struct body *body, struct error *err)
{
    SCOPED(workspace) workspace = {0};
    enum status status = workspaces_get(site->query->workspaces, &site->state, &workspace, err);

    if (status != ST_OK && status != ST_REFUSED) {
        return status;
    }
    return workspace.row.variables_at == entry->number
               ? add_current_variables(site, entry, body, err)
               : add_earlier_variables(site, entry, err);
}
