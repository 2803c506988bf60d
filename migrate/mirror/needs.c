#include "migrate/mirror/needs.h"

#include <sys/param.h>

#include "backend/journal/ranges.h"
#include "backend/ledger/integrity.h"
#include "backend/ledger/records/event.h"
#include "base/text.h"

static void add_need(struct needs *needs, struct need need)
{
    if (needs->count < NEEDS_MAX && (need.last > 0 || need.bodies_return)) {
        needs->items[needs->count++] = need;
    }
}

static bool parse_other(const char *text, struct name *other)
{
    struct error ignored; /* No node could follow such a record either. */

    return text != NULL && name_parse(text, other, &ignored) == ST_OK;
}

static int64_t last_in(const json_t *ranges)
{
    return MIN(MAX(ranges_at(ranges, json_array_size(ranges) - 1).last, 0), ENTRY_NUMBER_MAX);
}

/* docs/reference/format.md numbers the steps of a move and of a rename. */
static void add_needs_of_version(const struct name *name, const struct entry *entry,
                                 struct needs *needs)
{
    struct version version = version_of(entry);
    bool is_copy = entry_fields_decode(entry->record).copy_of != NULL;
    struct name other;

    /* Otherwise the next refusal would get an id that counts as decided. */
    add_need(needs, (struct need){events_of(name),
                                  .last = MAX(version.from_refusal, last_in(version.decides))});
    if (version.intent.kind == KIND_RENAME && version.intent.done_at > 0) {
        if (parse_other(version.intent.to, &other)) {
            add_need(needs, (struct need){versions_of(&other), .last = 1});
        }
    } else if (version.intent.kind == KIND_RENAME) {
        if (parse_other(version.intent.from, &other)) {
            add_need(needs, (struct need){versions_of(&other), .last = entry->number});
        }
    } else if (version.kind == KIND_RENAME && parse_other(version.renamed_from, &other)) {
        add_need(needs, (struct need){versions_of(&other), .last = entry->number});
        add_need(needs, (struct need){events_of(&other), .last = NEED_ALL});
        add_need(needs, (struct need){events_of(name), .last = NEED_ALL});
    } else if (!is_copy && (version.kind == KIND_MOVE || version.kind == KIND_MOVE_CANCEL) &&
               parse_other(move_other_state(&version.move), &other)) {
        add_need(needs, (struct need){versions_of(&other), .last = version.move.other_version});
    }
}

static void add_needs_of_event(const struct name *name, const struct entry *entry,
                               struct needs *needs)
{
    struct event event = event_of(entry);
    int64_t named = MAX(MIN(event.of_version, ENTRY_NUMBER_MAX), last_in(event.versions));
    struct name other;

    if (entry_fields_decode(entry->record).copy_of != NULL) {
        add_need(needs, (struct need){versions_of(name), .last = 1});
    } else if (event.kind == KIND_CONTENT_MOVED && parse_other(event.renamed_to, &other)) {
        add_need(needs, (struct need){versions_of(name), .last = named});
        add_need(needs,
                 (struct need){versions_of(&other), .last = named - 1, .bodies_return = true});
        add_need(needs, (struct need){events_of(&other), .last = NEED_ALL, .bodies_return = true});
        add_need(needs, (struct need){{WORKSPACES_JOURNAL}, .last = NEED_ALL});
    } else {
        /* What loses its body must not be the current version. */
        bool removes = named > 0 && (event.kind == KIND_PURGE || event.kind == KIND_PRUNE);

        add_need(needs, (struct need){versions_of(name), .last = MAX(event.head, named + removes)});
    }
}

void needs_of(const char *journal, const struct entry *entry, struct needs *needs)
{
    struct name name = {0};

    needs->count = 0;
    if (entry->record == NULL || !journal_name_parse(journal, &name) || name.text[0] == '\0') {
        return;
    }
    if (text_equals(journal, versions_of(&name).text)) {
        add_needs_of_version(&name, entry, needs);
    } else if (text_equals(journal, events_of(&name).text)) {
        add_needs_of_event(&name, entry, needs);
    } else if (text_equals(journal, runs_of(&name).text)) {
        add_need(needs, (struct need){run_files_of(&name), .last = NEED_ALL});
        add_need(needs, (struct need){run_logs_of(&name), .last = NEED_ALL});
        add_need(needs, (struct need){versions_of(&name), .last = NEED_ALL});
    }
}

void needs_follow_body(const struct entry *entry, struct needs *needs)
{
    struct name holder;

    if (entry_moved_by(entry) > 0 &&
        parse_other(field_get_text_or_null(entry_purge_note(entry), "renamed_to"), &holder)) {
        add_need(needs,
                 (struct need){versions_of(&holder), .last = entry->number, .bodies_return = true});
        add_need(needs, (struct need){events_of(&holder), .last = NEED_ALL, .bodies_return = true});
    }
}
