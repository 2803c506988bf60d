#include "backend/journal/rekey.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/client/change.h"
#include "cli/output/output.h"
#include "server/wiring.h"

enum {
    REDRAW_MS = 100,
    PROGRESS_LINE_MS = 5000
};

struct display {
    bool on_terminal;
    int64_t shown_ms;
};

static void clear_progress(const struct display *display)
{
    if (display->on_terminal) {
        fputs("\r\x1b[K", stderr);
    }
}

static void show_problem(void *self, const char *message)
{
    clear_progress(self);
    output_note("%s", message);
}

static void show_progress(void *self, const struct rekey_tally *tally)
{
    struct display *display = self;
    int64_t now_ms = clock_steady_ms(&system_clock);

    if (now_ms - display->shown_ms >= (display->on_terminal ? REDRAW_MS : PROGRESS_LINE_MS)) {
        display->shown_ms = now_ms;
        clear_progress(display);
        fprintf(stderr, "Entries so far: %" PRId64 " read, %" PRId64 " re-encrypted%s",
                tally->entries, tally->rewritten, display->on_terminal ? "" : "\n");
    }
}

static void report_json(struct buf *out, const struct keys *keys, const struct rekey_tally *tally)
{
    json_auto_t *report = json_object();
    json_t *unneeded = json_array();

    doc_set_text(report, "key", keys_newest(keys)->id.text);
    doc_set_number(report, "entries", tally->entries);
    doc_set_number(report, "rewritten", tally->rewritten);
    doc_set_number(report, "failed", tally->failed);
    for (size_t i = 0; tally->failed == 0 && i + 1 < keys->count; i++) {
        json_array_append_new(unneeded, doc_string(keys->items[i].id.text));
    }
    json_object_set_new(report, "unneeded_keys", unneeded);
    output_add_json(out, report);
}

static void report_text(struct buf *out, const struct keys *keys, const struct rekey_tally *tally)
{
    output_add_line(out, "Entries: %" PRId64 " read, %" PRId64 " re-encrypted, %" PRId64 " failed.",
                    tally->entries, tally->rewritten, tally->failed);
    if (tally->failed == 0 && keys->count > 1) {
        for (size_t i = 0; i + 1 < keys->count; i++) {
            output_add_line(out, "Key %s is no longer needed for the states that the store lists.",
                            keys->items[i].id.text);
        }
        output_add_line(out,
                        "That holds if every node was using key %s before this run; if not, "
                        "restart them and run it again. Backups still need their old keys.",
                        keys_newest(keys)->id.text);
        output_add_line(out, "A state that the listing left out was not seen. So keep a copy of "
                             "each old key until `tfledger verify`, with a checkpoint, passes "
                             "without it.");
    }
    output_add_line(out, "Bucket versioning, snapshots and backups keep the old copies, in "
                         "plaintext or under an old key, until you remove them.");
}

static enum status rekey(struct invocation *in, const struct wiring *wiring, struct error *err)
{
    struct display display = {isatty(STDERR_FILENO) == 1, clock_steady_ms(&system_clock)};
    struct rekey_watcher watcher = {show_problem, show_progress, &display};
    struct rekey_tally tally = {0};
    struct journals *journals =
        journals_new(wiring->store, &system_clock, in->settings.wait.number);

    journals_use_keys(journals, wiring->keys);
    enum status status =
        rekey_store(journals, &keys_newest(wiring->keys)->id, &watcher, &tally, err);
    journals_free(journals);
    clear_progress(&display);
    if (status != ST_OK) {
        error_append(err, ". Keep every key, and run this again to do the rest");
        return error_wrap(err, status, "stopped after %" PRId64 " entries", tally.entries);
    }
    (invocation_has(in, &flag_json) ? report_json : report_text)(&in->out, wiring->keys, &tally);
    if (tally.failed > 0) {
        return error_set(err, ST_DAMAGED,
                         "the entries named above are left as they were. Keep every key; restore "
                         "them or their keys from a backup, and run this again");
    }
    return ST_OK;
}

static enum status run(struct invocation *in, struct error *err)
{
    SCOPED(wiring) wiring = {0};

    if (in->settings.key_file.text == NULL) {
        return error_set(err, ST_INVALID,
                         "rekey needs --key-file FILE; `tfledger key new FILE` makes one");
    }
    enum status status = wiring_open_to_read(&wiring, &in->settings, err);
    if (status != ST_OK) {
        return status;
    }
    SCOPED_FREE char *warning = wiring_key_warning(&wiring);
    if (warning != NULL) {
        output_note("%s", warning);
    }
    output_add_line(&in->out, "This encrypts every version and kept refusal in %s with key %s.",
                    store_location(wiring.store), keys_newest(wiring.keys)->id.text);
    output_add_line(&in->out, "A node whose key file lacks that key can then read none of them.");
    status = change_confirm(in, err);
    if (status == ST_OK) {
        status = wiring_start_encryption(&wiring, &in->settings, err);
    }
    return status == ST_OK ? rekey(in, &wiring, err) : status;
}

const struct command command_rekey = {
    .name = "rekey",
    .summary = "Encrypt all history with the newest key",
    .details = "It works on the store itself, also while servers run, and takes in what is still "
               "plaintext. Records stay as they are, so the chain holds. If it is stopped, run it "
               "again.",
    .example = "tfledger rekey --store s3://states/prod --key-file /etc/tfledger/keys",
    .flags = {&flag_yes, &flag_json},
    .groups = FOR_STORE | FOR_REWRITE,
    .run = run,
};
