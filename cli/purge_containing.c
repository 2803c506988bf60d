#include "cli/purge_containing.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "backend/runs/leaks/finding.h"
#include "backend/runs/leaks/leaks.h"
#include "base/file.h"
#include "base/text.h"
#include "base/text_file.h"
#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/client/pattern.h"
#include "cli/output/output.h"

enum {
    /* In UTF-16, with a byte order mark and a line ending. */
    SECRET_FILE_MAX_BYTES = 2 * LEAK_SECRET_MAX_BYTES + 8
};

enum leak_group {
    GROUP_PURGEABLE,
    GROUP_STAYING,
    GROUP_UNSEARCHED,
};

/* Afterwards the question is asked at the terminal, if there is one. */
static enum status read_standard_input(struct buf *text, struct error *err)
{
    struct termios usual;
    bool is_typed = tcgetattr(STDIN_FILENO, &usual) == 0;

    if (is_typed) {
        struct termios hidden = usual;

        hidden.c_lflag &= ~(tcflag_t)ECHO;
        tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
        output_note("paste the secret, which is not shown. Then press Enter and Ctrl-D");
    }
    enum status status =
        file_read_some(STDIN_FILENO, "standard input", SECRET_FILE_MAX_BYTES + 1, text, err);
    if (is_typed) {
        tcsetattr(STDIN_FILENO, TCSANOW, &usual);
        return status;
    }
    SCOPED(descriptor) terminal = {open("/dev/tty", O_RDONLY | O_CLOEXEC)};
    if (terminal.fd >= 0) {
        dup2(terminal.fd, STDIN_FILENO);
    }
    return status;
}

/* No message names the file, since somebody may have given the secret in its place. */
static enum status read_secret(const char *file, struct buf *secret, struct error *err)
{
    enum status status = ST_OK;

    if (text_equals(file, "-")) {
        status = read_standard_input(secret, err);
    } else {
        SCOPED(descriptor) opened = {open(file, O_RDONLY | O_CLOEXEC)};
        const char *name = "the file of --containing";

        status = opened.fd < 0
                     ? error_set(err, ST_INVALID,
                                 "cannot open %s. Give the name of a file that holds the secret, "
                                 "or - for standard input, and never the secret itself",
                                 name)
                     : file_read_some(opened.fd, name, SECRET_FILE_MAX_BYTES + 1, secret, err);
    }
    if (status == ST_OK && secret->len > SECRET_FILE_MAX_BYTES) {
        return error_set(err, ST_INVALID, "the secret is over %d bytes. Give a part of it",
                         LEAK_SECRET_MAX_BYTES);
    }
    if (status != ST_OK || (status = text_decode(secret, err)) != ST_OK) {
        return status;
    }
    SCOPED(buf) valid = {0};
    text_add_valid(&valid, buf_span(secret));
    return buf_equals(&valid, buf_span(secret))
               ? ST_OK
               : error_set(err, ST_INVALID,
                           "the secret is not UTF-8 text. Give it as a state would have it, which "
                           "for a binary key is usually base64");
}

/* Gives {"leaks", "warning"}, with all pages merged. */
static enum status find_leaks(struct invocation *in, const char *secret, json_t **found,
                              struct error *err)
{
    SCOPED_FREE char *root = client_path_under("/v1/matching", &in->state);
    SCOPED_FREE char *path = mem_printf("%s/-/containing", root);
    json_auto_t *request = json_pack("{ss}", "secret", secret);
    json_t *leaks = json_array();
    enum status status = ST_OK;

    *found = json_pack("{so}", "leaks", leaks);
    for (bool more = true; more && status == ST_OK;) {
        json_auto_t *page = NULL;

        output_progress("Searching: %zu found so far", json_array_size(leaks));
        status = client_call(in->client, "POST", path, request, &page, err);

        const json_t *rows = json_object_get(page, "leaks");
        for (size_t i = 0; i < json_array_size(rows); i++) {
            leaks_add(leaks, leak_decode(json_array_get(rows, i)));
        }
        doc_copy_member(*found, page, "warning");
        doc_set_text(request, "after", doc_text(page, "next", NULL));
        more = doc_text(page, "next", NULL) != NULL;
    }
    output_clear_progress();
    return status;
}

static enum leak_group group_of(const struct leak *leak)
{
    return leak->unsearched != NULL ? GROUP_UNSEARCHED
           : leak->stays != NULL    ? GROUP_STAYING
                                    : GROUP_PURGEABLE;
}

static void describe_leak(struct buf *out, const struct leak *leak)
{
    SCOPED(buf) line = {0};

    buf_printf(&line, "%s: %s", leak->state, leak->label);
    if (leak->last != 0) {
        buf_printf(&line, " %" PRId64, leak->number);
    }
    if (leak->last > leak->number) {
        buf_printf(&line, " to %" PRId64, leak->last);
    }
    for (size_t i = 0; i < json_array_size(leak->runs); i++) {
        const json_t *run = json_array_get(leak->runs, i);

        buf_add_text(&line, i == 0 ? ", and with it run " : ", run ");
        if (json_is_string(run)) {
            buf_add_text(&line, json_string_value(run));
        } else {
            buf_printf(&line, "%" PRId64, (int64_t)json_integer_value(run));
        }
    }
    if (leak->message != NULL) {
        buf_printf(&line, " (%s)", leak->message);
    }
    output_add_line(out, "  %s", buf_text(&line));
}

/* Gives how many there are. Without any, it says nothing. */
static size_t describe_group(struct buf *out, const json_t *leaks, enum leak_group group)
{
    static const char *const titles[] = {
        [GROUP_PURGEABLE] = "These hold the secret, and a purge removes their content for good:",
        [GROUP_STAYING] = "These hold the secret, and cannot be purged as they are:",
        [GROUP_UNSEARCHED] = "These could not be searched, and are not purged:",
    };
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(leaks); i++) {
        struct leak leak = leak_decode(json_array_get(leaks, i));

        if (group_of(&leak) == group && count++ == 0) {
            output_add_line(out, "%s", titles[group]);
        }
        if (group_of(&leak) == group) {
            describe_leak(out, &leak);
        }
    }
    return count;
}

static void describe_noncurrent_copies(struct buf *out, const json_t *leaks)
{
    SCOPED(buf) keys = {0};

    for (size_t i = 0; i < json_array_size(leaks); i++) {
        output_add_each(&keys, "  ", leak_decode(json_array_get(leaks, i)).objects);
    }
    if (keys.len > 0) {
        output_add_line(out, "After a purge, the noncurrent versions of these objects in the "
                             "bucket still hold the secret:");
        buf_add(out, buf_span(&keys));
    }
}

static enum status purge_leak(struct invocation *in, const struct leak *leak, struct error *err)
{
    json_auto_t *request = json_deep_copy(leak->body);
    json_auto_t *reply = NULL;
    struct name state;
    enum status status = name_parse(leak->state, &state, err);

    if (status != ST_OK) {
        return status;
    }
    SCOPED_FREE char *path = client_path(&state, "%s", leak->route);
    doc_set_text(request, "reason", invocation_value(in, &flag_reason));
    return client_call(in->client, "POST", path, request, &reply, err);
}

/* One that is refused, as under a lock, does not hold up the others. */
static enum status purge_leaks(struct invocation *in, const json_t *leaks, size_t *purged,
                               struct error *err)
{
    enum status status = ST_OK;

    for (size_t i = 0; status == ST_OK && i < json_array_size(leaks); i++) {
        json_t *item = json_array_get(leaks, i);
        struct leak leak = leak_decode(item);

        if (group_of(&leak) != GROUP_PURGEABLE) {
            continue;
        }
        output_progress("Purging %s: %s", leak.state, leak.label);
        status = purge_leak(in, &leak, err);
        output_clear_progress();
        doc_set_flag(item, "purged", status == ST_OK);
        *purged += status == ST_OK;
        if (status == ST_REFUSED || status == ST_DAMAGED) {
            doc_set_text(item, "message", err->message);
            output_add_line(&in->out, "Not purged: %s: %s (%s)", leak.state, leak.label,
                            err->message);
            status = ST_OK;
        }
    }
    return status;
}

static enum status purge_found(struct invocation *in, json_t *found, struct error *err)
{
    const json_t *leaks = json_object_get(found, "leaks");
    size_t purgeable = describe_group(&in->out, leaks, GROUP_PURGEABLE);
    size_t holding = purgeable + describe_group(&in->out, leaks, GROUP_STAYING);
    size_t purged = 0;

    describe_group(&in->out, leaks, GROUP_UNSEARCHED);
    if (json_object_get(found, "warning") != NULL) {
        describe_noncurrent_copies(&in->out, leaks);
    }
    doc_set_flag(found, "dry_run", invocation_has(in, &flag_dry_run));
    if (holding == 0 || invocation_has(in, &flag_dry_run)) {
        change_report(in, found, "%s",
                      holding == 0 ? "Nothing that could be searched holds the secret."
                                   : "This was a dry run: nothing was changed.");
        return ST_OK;
    }
    enum status status = purgeable == 0 ? ST_OK : change_confirm(in, err);
    if (status != ST_OK) {
        return status;
    }
    status = purge_leaks(in, leaks, &purged, err);
    change_report(in, found, "Purged %zu of the %zu that held the secret.", purged, holding);
    if (status != ST_OK) {
        error_append(err, ". Run the same command again to finish");
        return status;
    }
    return purged == holding ? ST_OK
                             : error_set(err, ST_REFUSED,
                                         "the secret is still stored. Deal with what is listed as "
                                         "not purged, and run the same command again");
}

enum status purge_containing(struct invocation *in, const char *file, struct error *err)
{
    const char *reason = invocation_value(in, &flag_reason);
    SCOPED(buf) secret = {0};
    json_auto_t *found = NULL;
    enum status status = pattern_read_name_or_prefix(in, err) == ST_OK
                             ? read_secret(file, &secret, err)
                             : ST_INVALID;
    struct span trimmed = span_trim(buf_span(&secret));

    if (status == ST_OK && reason != NULL && trimmed.len >= LEAK_SECRET_MIN_CHARS &&
        memmem(reason, strlen(reason), trimmed.data, trimmed.len) != NULL) {
        return error_set(err, ST_INVALID,
                         "the reason has the secret in it, and reasons are kept. Give another");
    }
    if (status == ST_OK) {
        status = find_leaks(in, buf_text(&secret), &found, err);
    }
    return status == ST_OK ? purge_found(in, found, err) : status;
}
