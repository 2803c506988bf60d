#include "backend/runs/leaks/leaks.h"

#include <inttypes.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/follow.h"
#include "backend/ledger/records/version.h"
#include "backend/ledger/states.h"
#include "backend/runs/leaks/finding.h"
#include "backend/runs/leaks/inspect.h"
#include "backend/runs/leaks/log_search.h"
#include "backend/runs/leaks/remedy.h"
#include "base/text.h"

enum {
    PAGE_MS = 3000
};

enum body_form {
    FORM_PLAIN,
    FORM_STATE, /* The client may have encrypted it. */
    FORM_ARCHIVE,
    FORM_LOG,
};

/* The journals of a state, and then the one with the variables of all. Runs come before the
 * versions whose purge would take them too, so that each is purged once. */
static const struct part {
    struct journal_name (*journal_of)(const struct name *name);
    const char *kind;
    enum body_form form;
    leak_remedy *remedy;
} parts[] = {
    {runs_of, "run step", FORM_PLAIN, remedy_for_run_inputs},
    {run_files_of, "run file", FORM_ARCHIVE, remedy_for_run_file},
    {run_logs_of, "log piece", FORM_LOG, remedy_for_run_log},
    {versions_of, "version", FORM_STATE, remedy_for_version},
    {events_of, "event", FORM_STATE, remedy_for_refusal},
    {NULL, "workspace change", FORM_PLAIN, remedy_for_variables},
};

enum {
    PART_VARIABLES = COUNT_OF(parts) - 1
};

/* The next entry to look at. Among the variables, `state` is any name that the pattern has covered,
 * or empty. */
struct cursor {
    int64_t part;
    int64_t number;
    struct name state;
};

struct leak_search {
    const struct leak_query *query;
    struct journals *journals;
    struct span secret;
    struct text_finder *finder;
    json_t *leaks;
    struct cursor at;
    int64_t steps;
    int64_t deadline_ms;
};

static int64_t steady_now_ms(const struct leak_query *query)
{
    return clock_steady_ms(ledger_options_of(query->ledger)->clock);
}

/* A page always gets one step further, however long that takes. */
static bool take_step(struct leak_search *search)
{
    return search->steps++ == 0 || (search->steps <= search->query->steps &&
                                    steady_now_ms(search->query) < search->deadline_ms);
}

static void add_unsearched(const struct leak_search *search, const struct leak_site *site,
                           int64_t number, const char *cause, const char *message)
{
    const char *kind = parts[search->at.part].kind;

    leaks_add(search->leaks, (struct leak){.state = site->state.text,
                                           .kind = kind,
                                           .number = number,
                                           .last = number,
                                           .label = kind,
                                           .unsearched = cause,
                                           .message = message});
}

static void search_record(const struct leak_search *search, const struct leak_site *site,
                          const struct entry *entry)
{
    text_finder_reset(search->finder);
    inspect_json(search->finder, entry->record);
    if (text_finder_has_found(search->finder)) {
        SCOPED_FREE char *label =
            mem_printf("the record of %s %" PRId64, parts[search->at.part].kind, entry->number);

        leaks_add(search->leaks,
                  (struct leak){.state = site->state.text,
                                .kind = "record",
                                .number = entry->number,
                                .label = label,
                                .stays = "record",
                                .message = "a reason, a message or a name cannot be purged"});
    }
}

/* A rename takes the versions to the new name, and leaves the runs under the old one. A move
 * puts content into another state, and leaves it in the first one's history. */
static void note_other_names(const struct leak_search *search, const struct leak_site *site,
                             const struct entry *version)
{
    const char *names[] = {version_of(version).renamed_from, version_of(version).renamed_to};
    struct move move = version_of(version).move;
    const char *other = version_of(version).kind == KIND_MOVE ? move_other_state(&move) : NULL;

    if (other != NULL && !name_pattern_covers(search->query->pattern, other)) {
        SCOPED_FREE char *message = mem_printf("a move: search the other state, %s, too", other);

        add_unsearched(search, site, version->number, "moved", message);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i] != NULL && !name_pattern_covers(search->query->pattern, names[i])) {
            SCOPED_FREE char *message =
                mem_printf("a rename: search what is kept under the name %s too", names[i]);

            add_unsearched(search, site, version->number, "renamed", message);
        }
    }
}

static enum status search_body(const struct leak_search *search, struct leak_site *site,
                               struct log_search *logs, const struct entry *entry,
                               struct body *body, struct error *err)
{
    const struct part *part = &parts[search->at.part];
    enum status status = ST_OK;
    bool is_whole = true;
    bool found = false;

    text_finder_reset(search->finder);
    if (part->form == FORM_LOG) {
        status = log_search_add(logs, entry, body, &found, err);
    } else if (part->form == FORM_ARCHIVE) {
        is_whole = inspect_archive(search->finder, body);
    } else {
        inspect_plain(search->finder, body);
    }
    if (status == ST_OK && (found || text_finder_has_found(search->finder))) {
        return part->remedy(site, entry, body, err);
    }
    if (!is_whole) {
        add_unsearched(search, site, entry->number, "archive",
                       "an archive in it is damaged, too large or nested too deeply");
    } else if (part->form == FORM_STATE && content_facts_decode(entry->record).encrypted) {
        add_unsearched(search, site, entry->number, "encrypted", "encrypted by the client");
    }
    return status;
}

/* It reads what the store has, so a body whose purge was recorded and cut short is found again. */
static enum status search_entry(const struct leak_search *search, struct leak_site *site,
                                struct log_search *logs, const struct entry *listed,
                                struct error *err)
{
    const json_t *removal = entry_purge_note(listed);
    SCOPED(entry) entry = {0};
    SCOPED_BODY *body = NULL;

    if (listed->record != NULL) {
        search_record(search, site, listed);
    }
    if (parts[search->at.part].journal_of == versions_of) {
        note_other_names(search, site, listed);
    }
    if (kind_of(removal) == KIND_PRUNE) {
        add_unsearched(search, site, listed->number, "pruned",
                       "pruned, but an export may still have the content");
    }
    if (listed->damage == NULL && (removal != NULL || !entry_has_body(listed))) {
        return ST_OK;
    }
    enum status status =
        journal_read_stored(search->journals, site->journal, listed->number, &entry, &body, err);
    if (status == ST_OK) {
        return body == NULL ? ST_OK : search_body(search, site, logs, &entry, body, err);
    }
    if (status != ST_DAMAGED && status != ST_REFUSED) {
        return status;
    }
    if (error_cause(status, err) != CAUSE_PURGED) {
        add_unsearched(search, site, listed->number, cause_name(error_cause(status, err)),
                       status == ST_DAMAGED ? "damaged. Run `tfledger verify`" : err->message);
    }
    return ST_OK;
}

/* Says whose variables an entry has. A damaged one may have those of any workspace. */
static bool enter_workspace(struct leak_search *search, struct leak_site *site,
                            const struct entry *entry)
{
    const char *name = workspace_record_decode(entry->record).workspace;
    struct error ignored;

    if (entry->damage != NULL) {
        return name_parse(search->query->pattern, &site->state, &ignored) == ST_OK;
    }
    if (name == NULL || !name_pattern_covers(search->query->pattern, name) ||
        name_parse(name, &site->state, &ignored) != ST_OK) {
        return false;
    }
    search->at.state = site->state;
    return true;
}

/* Goes on from the cursor to the end of its journal. ST_CHANGED: the page is full. */
static enum status search_journal(struct leak_search *search, const char *journal,
                                  struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(search->journals, journal, &head, err);
    SCOPED(leak_site) site = {search->query, search->finder, search->leaks, search->at.state,
                              journal,       head.number,    NULL};
    SCOPED(log_search) logs = {search->journals, journal, .secret = search->secret};

    if (status == ST_FAILED && err->cause == CAUSE_REWOUND && search->at.part != PART_VARIABLES) {
        add_unsearched(search, &site, 0, cause_name(CAUSE_REWOUND), err->message);
        return ST_OK;
    }
    SCOPED(journal_iterator) entries =
        journal_forwards(search->journals, journal, search->at.number, head.number, err);
    for (const struct entry *entry; status == ST_OK && (entry = journal_next(&entries)) != NULL;
         search->at.number++) {
        if (!take_step(search)) {
            return ST_CHANGED;
        }
        if (search->at.part != PART_VARIABLES || enter_workspace(search, &site, entry)) {
            status = search_entry(search, &site, &logs, entry, err);
        }
    }
    return status == ST_OK ? entries.status : status;
}

static enum status finish_state(struct leak_search *search, struct error *err)
{
    for (struct cursor *at = &search->at; at->part < PART_VARIABLES; at->part++, at->number = 1) {
        enum status status =
            search_journal(search, parts[at->part].journal_of(&at->state).text, err);

        if (status != ST_OK) {
            return status;
        }
    }
    return ST_OK;
}

static enum status search_state(void *self, const struct name *name, const struct entry *head,
                                struct error *err)
{
    struct leak_search *search = self;

    (void)head;
    search->at = (struct cursor){0, 1, *name};
    return take_step(search) ? finish_state(search, err) : ST_CHANGED;
}

static enum status search_page(struct leak_search *search, struct error *err)
{
    const struct leak_query *query = search->query;
    struct name resumed = search->at.state;
    struct states_query states = {
        .pattern = query->pattern, .after = query->after != NULL ? &resumed : NULL, .all = true};
    enum status status = ST_OK;

    if (search->at.part != PART_VARIABLES) {
        status = query->after != NULL ? finish_state(search, err) : ST_OK;
        if (status == ST_OK) {
            status = ledger_each_state(query->ledger, states, search_state, search, err);
        }
        if (status != ST_OK) {
            return status;
        }
        search->at.part = PART_VARIABLES;
    }
    status = search_journal(search, WORKSPACES_JOURNAL, err);
    return status == ST_OK && search->at.state.text[0] == '\0'
               ? error_refuse(err, CAUSE_NO_STATE,
                              "no state or workspace matches %s; `tfledger list` shows the states",
                              query->pattern)
               : status;
}

/* The caller's role was checked for the pattern, so the cursor must not lead out of it. */
static bool parse_cursor(const struct leak_query *query, struct cursor *at)
{
    struct span rest = span_of(query->after);
    struct span part;
    struct span number;
    struct error ignored;

    return span_cut(&rest, ':', &part) && span_cut(&rest, ':', &number) &&
           text_to_number(part, PART_VARIABLES, &at->part) &&
           text_to_number(number, ENTRY_NUMBER_MAX, &at->number) && at->number >= 1 &&
           (rest.len == 0 ? at->part == PART_VARIABLES
                          : name_parse(rest.data, &at->state, &ignored) == ST_OK &&
                                name_pattern_covers(query->pattern, at->state.text));
}

static enum status trim_secret(const char *saved, struct span *secret, struct error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct span text = span_of(saved);
    size_t count = 0;
    uint32_t code = 0;

    if (span_starts_with(text, byte_order_mark)) {
        text = span_slice(text, sizeof(byte_order_mark) - 1, SIZE_MAX);
    }
    *secret = span_trim(text);
    for (text = *secret; text.len > 0; count += code > ' ') {
        text_next_char(&text, &code);
    }
    if (count < LEAK_SECRET_MIN_CHARS) {
        return error_set(err, ST_INVALID,
                         "the secret is empty or has under %d characters, so it would match far "
                         "too much. Give all of it, or purge single versions",
                         LEAK_SECRET_MIN_CHARS);
    }
    return secret->len <= LEAK_SECRET_MAX_BYTES
               ? ST_OK
               : error_set(err, ST_INVALID, "the secret is over %d bytes. Give a part of it",
                           LEAK_SECRET_MAX_BYTES);
}

enum status leaks_find(const struct leak_query *query, json_t *leaks, struct buf *next,
                       struct error *err)
{
    struct leak_search search = {.query = query,
                                 .journals = ledger_journals(query->ledger),
                                 .leaks = leaks,
                                 .at = {.number = 1},
                                 .deadline_ms = steady_now_ms(query) + PAGE_MS};

    if (trim_secret(query->secret, &search.secret, err) != ST_OK) {
        return ST_INVALID;
    }
    if (query->after != NULL && !parse_cursor(query, &search.at)) {
        return error_set(err, ST_INVALID, "after must be the `next` of an earlier page");
    }
    search.finder = text_finder_new(search.secret);
    enum status status = search_page(&search, err);
    text_finder_free(search.finder);
    if (status == ST_CHANGED) {
        buf_printf(next, "%" PRId64 ":%" PRId64 ":%s", search.at.part, search.at.number,
                   search.at.state.text);
        return ST_OK;
    }
    return status;
}
