#include "backend/store/checkup.h"
#include "cli/command.h"
#include "cli/output/output.h"
#include "lockd/checkup.h"
#include "server/wiring.h"

static const char *const level_names[] = {
    [FINDING_OK] = "ok",
    [FINDING_UNKNOWN] = "unknown",
    [FINDING_WARNING] = "warning",
    [FINDING_FAILURE] = "failure",
};

static void add_unmarked(const struct settings *settings, const char *cause,
                         struct findings *findings)
{
    if (wiring_would_create(settings)) {
        findings_add(findings, FINDING_WARNING, "store.marker",
                     "If the address is right, start `tfledger serve`, and run this again.",
                     "%s, so `serve` would start a new store there", cause);
    } else {
        findings_add(findings, FINDING_FAILURE, "store.marker",
                     "Check the address, and that its volume is mounted. To start a new store "
                     "there, run `tfledger init` once, or pass --create to the first start only.",
                     "%s, so `serve` would refuse it", cause);
    }
}

static void check_store(struct wiring *wiring, const struct settings *settings,
                        struct findings *findings)
{
    const char *location = store_location(wiring->store);
    struct error err;
    enum status status =
        marker_open(wiring->store, MARKER_READ, &system_clock, &wiring->marker, &err);

    if (status == ST_OK) {
        findings_add(findings, FINDING_OK, "store.marker", NULL, "%s is the store with id %s",
                     location, wiring->marker.store_id);
    } else if (status == ST_ABSENT) {
        SCOPED_FREE char *cause = mem_printf("%s has no marker (" MARKER_KEY ")", location);

        add_unmarked(settings, cause, findings);
    } else {
        findings_add(findings, FINDING_FAILURE, "store.marker",
                     status == ST_UNAVAILABLE
                         ? "Check that the store runs, and can be reached from this machine."
                         : "Check --store, and the credentials and their permissions.",
                     "%s", err.message);
    }
    if (status != ST_UNAVAILABLE) {
        store_checkup(wiring->store, &system_clock, findings);
    }
}

/* Fails only for a wrong setting. */
static enum status run_checks(const struct settings *settings, struct findings *findings,
                              struct error *err)
{
    SCOPED(wiring) wiring = {0};

    if (oidc_new(settings, &system_clock, &wiring.oidc, err) != ST_OK) {
        return ST_INVALID;
    }
    oidc_checkup(wiring.oidc, findings);
    enum status status = wiring_open_bare_store(&wiring, settings, err);
    if (status == ST_INVALID) {
        return status;
    }
    if (status == ST_OK) {
        check_store(&wiring, settings, findings);
    } else if (status == ST_ABSENT) {
        add_unmarked(settings, err->message, findings);
    } else {
        findings_add(findings, FINDING_FAILURE, "store.open", "Check --store, and the credentials.",
                     "%s", err->message);
    }
    /* To open these would make their folder, in what may be the wrong place. */
    if (settings->locks.text == NULL && wiring.marker.store_id[0] == '\0') {
        findings_add(findings, FINDING_UNKNOWN, "locks.open", "Run this again once it is set up.",
                     "the locks are kept inside the store, so they were not checked");
        return ST_OK;
    }
    status = wiring_open_bare_locks(&wiring, settings, err);
    if (status == ST_OK) {
        locks_checkup(wiring.locks, findings);
    } else if (status != ST_INVALID) {
        findings_add(findings, FINDING_FAILURE, "locks.open", "Check --locks.", "%s", err->message);
    }
    return status == ST_INVALID ? status : ST_OK;
}

static void add_json(struct buf *out, const struct findings *findings, bool ok)
{
    json_t *rows = json_array();
    json_auto_t *report = json_pack("{sb so}", "ok", ok, "findings", rows);

    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        json_t *row = json_object();

        doc_set_text(row, "check", finding->check);
        doc_set_text(row, "level", level_names[finding->level]);
        doc_set_text(row, "message", finding->message);
        doc_set_text(row, "remedy", finding->remedy);
        json_array_append_new(rows, row);
    }
    output_add_json(out, report);
}

static void add_text(struct buf *out, const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];

        output_add_line(out, "%-8s %-18s %s", level_names[finding->level], finding->check,
                        finding->message);
        if (finding->remedy != NULL) {
            output_add_line(out, "%-27s %s", "", finding->remedy);
        }
    }
}

static enum status run_doctor(struct invocation *in, struct error *err)
{
    SCOPED(findings) findings = {0};
    size_t failures = 0;
    enum status status = run_checks(&in->settings, &findings, err);

    if (status != ST_OK) {
        return status;
    }
    for (size_t i = 0; i < findings.count; i++) {
        failures += findings.items[i].level == FINDING_FAILURE;
    }
    if (invocation_has(in, &flag_json)) {
        add_json(&in->out, &findings, failures == 0);
        return failures == 0 ? ST_OK : error_set(err, ST_FAILED, "%s", "");
    }
    add_text(&in->out, &findings);
    return failures == 0
               ? ST_OK
               : error_set(err, ST_FAILED, "%zu of %zu checks failed", failures, findings.count);
}

const struct command command_doctor = {
    .name = "doctor",
    .summary = "Check the store, the lock service and the clock",
    .details = "It takes the settings of `serve`, needs no server, and says how to mend what it "
               "finds. It leaves one small object under " CHECKUP_FOLDER
               "/ in the store, and never sets a store up, even with --create. It exits with 1 if "
               "a check fails.",
    .example = "tfledger doctor --store s3://states/prod --locks redis://127.0.0.1:6379",
    .flags = {&flag_json},
    .groups = FOR_SERVER,
    .run = run_doctor,
};
