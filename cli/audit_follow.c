#include "cli/audit_follow.h"

#include "backend/insight/filter.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/args/filters.h"
#include "cli/client/client.h"
#include "cli/output/output.h"

const struct flag flag_follow = {"follow", .help = "Keep printing new entries, as JSON Lines"};
const struct flag flag_cursor = {
    "cursor", "FILE", .help = "With --follow: keep the place in this file, and go on from there"};
const struct flag flag_interval = {
    "interval", "DURATION", .help = "With --follow: the pause between checks. The default is 10s"};

enum {
    CURSOR_MAX_BYTES = 256 * 1024 * 1024,
    INTERVAL_DEFAULT_MS = 10 * 1000,
};

struct follower {
    struct invocation *in;
    const char *file; /* May be NULL. */
    char *query;
    /* {"filters", "since", "positions"}. It has no positions until the place to start is known. */
    json_t *cursor;
    bool is_saved;
};

static void follower_release(struct follower *follower)
{
    free(follower->query);
    json_decref(follower->cursor);
}

bool audit_follow_is_asked(const struct invocation *in)
{
    return invocation_has(in, &flag_follow) || invocation_has(in, &flag_cursor) ||
           invocation_has(in, &flag_interval);
}

static enum status save_cursor(struct follower *follower, struct error *err)
{
    if (follower->file == NULL || follower->is_saved) {
        return ST_OK;
    }
    SCOPED_FREE char *folder = file_folder(follower->file);
    SCOPED(buf) text = {0};

    doc_dump(follower->cursor, &text);
    follower->is_saved = file_replace(follower->file, folder, buf_span(&text), err) == ST_OK;
    return follower->is_saved ? ST_OK : error_wrap(err, ST_FAILED, "--cursor");
}

static enum status make_cursor(struct follower *follower, struct error *err)
{
    const char *since = invocation_value(follower->in, &flag_since);
    int64_t since_ms = 0;
    enum status status = filter_parse_time(since, "--since", MOMENT_START,
                                           clock_wall_ms(&system_clock), &since_ms, err);

    follower->cursor = json_object();
    doc_set_text(follower->cursor, "filters", follower->query);
    if (since != NULL) {
        doc_set_text(follower->cursor, "since", units_time(since_ms).text);
        json_object_set_new(follower->cursor, "positions", json_object());
    }
    return status;
}

static enum status open_cursor(struct follower *follower, struct error *err)
{
    SCOPED(buf) text = {0};
    enum status status = follower->file == NULL
                             ? ST_ABSENT
                             : file_read(follower->file, CURSOR_MAX_BYTES, &text, err);

    if (status != ST_OK) {
        return status == ST_ABSENT ? make_cursor(follower, err) : status;
    }
    follower->cursor = doc_parse(buf_span(&text));
    follower->is_saved = true;
    if (!json_is_object(json_object_get(follower->cursor, "positions"))) {
        return error_set(err, ST_INVALID, "%s is not a cursor. Name a file that does not exist yet",
                         follower->file);
    }
    /* The positions have passed the entries that the earlier filters left out. */
    if (!text_equals(doc_text(follower->cursor, "filters", ""), follower->query)) {
        return error_set(err, ST_INVALID,
                         "the cursor %s was made with another prefix or other filters. Give the "
                         "same ones, or name a new file",
                         follower->file);
    }
    return ST_OK;
}

/* Prints before it saves, so a crash between the two repeats entries, and loses none. */
static enum status print_journal(struct follower *follower, const char *journal, struct error *err)
{
    json_t *positions = json_object_get(follower->cursor, "positions");
    enum status status = ST_OK;

    for (bool more = true; status == ST_OK && more;) {
        SCOPED_FREE char *path = mem_printf("/v1/audit/next%s", follower->query);
        json_auto_t *page = NULL;
        SCOPED(buf) lines = {0};

        client_path_add_query(&path, "journal", journal);
        client_path_add_query(&path, "after", doc_text(positions, journal, "0."));
        status = client_get(follower->in->client, path, &page, err);
        output_add_json_lines(&lines, json_object_get(page, "entries"));
        if (status == ST_OK && lines.len > 0) {
            status = output_write(buf_span(&lines), err);
        }
        if (status != ST_OK) {
            return status;
        }
        doc_set_text(positions, journal, doc_text(page, "position", NULL));
        follower->is_saved = false;
        more = doc_flag(page, "more");
        status = lines.len > 0 ? save_cursor(follower, err) : ST_OK;
    }
    return status;
}

static enum status print_new_entries(struct follower *follower, struct error *err)
{
    SCOPED_FREE char *path = mem_printf("/v1/audit/positions%s", follower->query);
    json_auto_t *reply = NULL;
    enum status status = client_get(follower->in->client, path, &reply, err);
    json_t *newest = json_object_get(reply, "positions");
    const json_t *seen = json_object_get(follower->cursor, "positions");
    const char *journal = NULL;
    json_t *position = NULL;

    if (status == ST_OK && seen == NULL) {
        json_object_set(follower->cursor, "positions", newest);
        return save_cursor(follower, err);
    }
    json_object_foreach (newest, journal, position) {
        if (status == ST_OK && !json_equal(json_object_get(seen, journal), position)) {
            status = print_journal(follower, journal, err);
        }
    }
    return status == ST_OK ? save_cursor(follower, err) : status;
}

static enum status read_flags(const struct invocation *in, int64_t *interval_ms, struct error *err)
{
    const char *interval = invocation_value(in, &flag_interval);

    if (!invocation_has(in, &flag_follow)) {
        return error_set(err, ST_INVALID, "--cursor and --interval need --follow");
    }
    if (invocation_has(in, &flag_until) || invocation_has(in, &flag_limit) ||
        invocation_has(in, &flag_json)) {
        return error_set(err, ST_INVALID,
                         "--follow prints JSON Lines until you stop it. Drop --until, --limit and "
                         "--json");
    }
    if (interval != NULL && (!units_parse_duration(interval, interval_ms) || *interval_ms <= 0)) {
        return error_set(err, ST_INVALID, "--interval must be a duration such as 10s or 5m");
    }
    return ST_OK;
}

/* The server warns of a prefix that no state has, and names the nearest. */
static void warn_of_unmatched_prefix(struct client *client, const char *prefix)
{
    SCOPED_FREE char *path = mem_strdup("/v1/states?all=true");
    json_auto_t *reply = NULL;
    struct error ignored; /* The first check reports it. */

    client_path_add_query(&path, "prefix", prefix);
    if (prefix != NULL) {
        client_get(client, path, &reply, &ignored);
    }
}

enum status audit_follow(struct invocation *in, const char *query, struct error *err)
{
    SCOPED(follower) follower = {in, invocation_value(in, &flag_cursor),
                                 .query = mem_strdup(query)};
    int64_t interval_ms = INTERVAL_DEFAULT_MS;
    enum status status = read_flags(in, &interval_ms, err);

    filters_add_all_but_times(in, &follower.query);
    if (status == ST_OK) {
        status = open_cursor(&follower, err);
    }
    if (status != ST_OK) {
        return status;
    }
    client_path_add_query(&follower.query, "since", doc_text(follower.cursor, "since", NULL));
    warn_of_unmatched_prefix(in->client, invocation_operand(in, 0));
    for (bool was_down = false;; was_down = status != ST_OK) {
        status = print_new_entries(&follower, err);
        if (status != ST_OK && status != ST_UNAVAILABLE) {
            return status;
        }
        if (status != ST_OK && !was_down) {
            output_note("%s. The command keeps trying", err->message);
        } else if (status == ST_OK && was_down) {
            output_note("the server answers again");
        }
        clock_sleep_ms(&system_clock, interval_ms);
    }
}
