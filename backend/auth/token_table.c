#include "backend/auth/token_table.h"

#include <string.h>

#include "backend/auth/daily_limit.h"
#include "base/revision.h"
#include "base/text.h"
#include "base/units.h"

static void token_release(struct token *token)
{
    free(token->name);
    grants_release(&token->grants);
    json_decref(token->record);
}

void token_table_release(struct token_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        token_release(&table->tokens[i]);
    }
    free(table->tokens);
    free(table->damage);
    json_decref(table->tally.counts);
    entry_release(&table->head);
    *table = (struct token_table){0};
}

/* Where the name is, or would go. */
static size_t place_of(const struct token_table *table, const char *name)
{
    size_t place = 0;

    while (place < table->count && strcmp(table->tokens[place].name, name) < 0) {
        place++;
    }
    return place;
}

const struct token *token_table_by_name(const struct token_table *table, const char *name)
{
    size_t place = place_of(table, name);

    return place < table->count && text_equals(table->tokens[place].name, name)
               ? &table->tokens[place]
               : NULL;
}

const struct token *token_table_by_hash(const struct token_table *table, struct sha256 secret_hash)
{
    const struct token *found = NULL;

    for (size_t i = 0; i < table->count; i++) {
        if (sha256_equals(table->tokens[i].secret_hash, secret_hash)) {
            found = &table->tokens[i];
        }
    }
    return found;
}

static void remove_token(struct token_table *table, const char *name)
{
    if (token_table_by_name(table, name) != NULL) {
        size_t place = place_of(table, name);
        struct token *gap = &table->tokens[place];

        token_release(gap);
        memmove(gap, gap + 1, (--table->count - place) * sizeof(*gap));
    }
}

static bool read_expiry(const json_t *record, int64_t *expires_ms)
{
    return json_object_get(record, "expires") == NULL ||
           units_parse_time(doc_text(record, "expires", ""), expires_ms);
}

static void count_token(struct token_tally *tally, const struct token *token)
{
    SCOPED_FREE char *person = daily_limit_person(token->record);
    int64_t day = daily_limit_day_of_record(token->record);

    if (tally->counts == NULL || day != tally->day) {
        json_decref(tally->counts);
        *tally = (struct token_tally){day, token->number, json_object()};
    }
    doc_set_number(tally->counts, person, doc_number(tally->counts, person, 0) + 1);
}

int64_t token_table_made_today(const struct token_table *table, const json_t *record,
                               int64_t now_ms)
{
    SCOPED_FREE char *person = daily_limit_person(record);

    return table->tally.day == daily_limit_day(now_ms) ? doc_number(table->tally.counts, person, 0)
                                                       : 0;
}

static bool add_token(struct token_table *table, const char *name, const struct entry *entry,
                      bool is_draft)
{
    json_t *record = entry->record;
    struct token token = {.name = mem_strdup(name),
                          .record = json_incref(record),
                          .number = entry->number,
                          .is_draft = is_draft};
    struct error ignored;

    if (!sha256_from_hex(doc_text(record, "secret_sha256", ""), &token.secret_hash) ||
        !read_expiry(record, &token.expires_ms) ||
        grants_add_list(&token.grants, json_object_get(record, "grants"), &ignored) != ST_OK) {
        token_release(&token);
        return false;
    }
    if (token_table_by_name(table, name) == NULL) {
        count_token(&table->tally, &token);
    }
    remove_token(table, name);

    size_t place = place_of(table, name);
    table->tokens = mem_resize(table->tokens, table->count + 1, sizeof(token));
    memmove(&table->tokens[place + 1], &table->tokens[place],
            (table->count++ - place) * sizeof(token));
    table->tokens[place] = token;
    return true;
}

static bool may_forget(const struct token *token, int64_t forget_ms, int64_t now_ms)
{
    return token->expires_ms != 0 && token->expires_ms < now_ms - (token->is_draft ? 0 : forget_ms);
}

int64_t token_table_needed_from(const struct token_table *table,
                                const struct token_journal *journal, int64_t now_ms)
{
    int64_t first =
        table->tally.day == daily_limit_day(now_ms) ? table->tally.first : table->head.number + 1;

    for (size_t i = 0; i < table->count; i++) {
        const struct token *token = &table->tokens[i];

        if (token->number < first && !may_forget(token, journal->forget_ms, now_ms)) {
            first = token->number;
        }
    }
    return first;
}

/* By the record's time, so that all nodes have the same table. */
static void forget_expired(struct token_table *table, int64_t forget_ms, const json_t *record)
{
    int64_t now_ms = 0;

    units_parse_time(doc_text(record, "time", ""), &now_ms);
    for (size_t i = table->count; i-- > 0;) {
        const struct token *token = &table->tokens[i];

        if (may_forget(token, forget_ms, now_ms)) {
            remove_token(table, token->name);
        }
    }
}

/* False if the record is not understood. */
static bool apply_record(struct token_table *table, const struct token_journal *journal,
                         const struct entry *entry)
{
    const json_t *record = entry->record;
    enum kind kind = kind_of(record);
    const char *name = doc_text(record, "name", NULL);
    bool is_draft = kind != KIND_UNKNOWN && kind == journal->draft_kind;

    if (journal->forget_ms > 0) {
        forget_expired(table, journal->forget_ms, record);
    }
    if (name != NULL && kind == journal->revoke_kind) {
        remove_token(table, name);
        return true;
    }
    return name != NULL && (is_draft || kind == journal->create_kind) &&
           add_token(table, name, entry, is_draft);
}

/* What was lost can have revoked any token made before it, and none made after it. */
static void cast_doubt(struct token_table *table, char *damage)
{
    for (size_t i = 0; i < table->count; i++) {
        table->tokens[i].in_doubt = true;
    }
    free(table->damage);
    table->damage = damage;
}

static bool follows(const struct entry *head, const struct entry *entry)
{
    const char *previous = doc_text(entry->record, "previous", NULL);

    return head->record == NULL || text_equals(previous, ENTRY_AFTER_DAMAGE) ||
           text_equals(previous, sha256_to_hex(head->record_hash).text);
}

void token_table_apply(struct token_table *table, const struct token_journal *journal,
                       struct entry *entry)
{
    struct entry_file file = entry_file(entry->number);

    if (entry->record == NULL) {
        cast_doubt(table, mem_strdup(entry->damage));
        table->unreadable = entry->number;
    } else {
        if (!follows(&table->head, entry)) {
            cast_doubt(table,
                       mem_printf("the entry before %s/%s was changed", journal->name, file.text));
        }
        if (!apply_record(table, journal, entry)) {
            cast_doubt(table, mem_printf("%s/%s is not understood by this release", journal->name,
                                         file.text));
        }
    }
    entry_move(&table->head, entry);
}

json_t *token_describe(const json_t *record, bool in_doubt, int64_t now_ms)
{
    static const char *const shown[] = {"name", "grants", "expires", "time", "actor"};
    json_t *view = json_object();
    int64_t expires_ms = INT64_MAX;

    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        doc_copy_member(view, record, shown[i]);
    }
    doc_set_text(view, "revision", revision_of(record).text);
    bool expired = !read_expiry(record, &expires_ms) || now_ms >= expires_ms;
    doc_set_text(view, "status", expired ? "expired" : "active");
    if (in_doubt) {
        doc_set_text(view, "status", "in_doubt");
    }
    return view;
}
