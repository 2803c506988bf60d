#include "backend/auth/token_table.h"

#include <string.h>

#include "backend/auth/grant.h"
#include "base/revision.h"
#include "base/text.h"
#include "base/units.h"

#define DAY_MS (INT64_C(24) * 3600 * 1000)

enum {
    /* To be raised with each new kind of record, which an earlier release must meet by itself. */
    SAVED_VERSION = 1
};

#define SAVED_TOKEN_FIELDS(X)                                                                      \
    X(text, name) X(json, record) X(text, secret_sha256) X(json, old_secrets)
CODEC_DECLARE(saved_token, SAVED_TOKEN_FIELDS)
CODEC_DEFINE(saved_token, SAVED_TOKEN_FIELDS)

#define SAVED_TABLE_FIELDS(X)                                                                      \
    X(number, version) X(json, tokens) X(number, tally_day) X(number, tally_first) X(json, tally)
CODEC_DECLARE(saved_table, SAVED_TABLE_FIELDS)
CODEC_DEFINE(saved_table, SAVED_TABLE_FIELDS)

void token_release(struct token *token)
{
    free(token->name);
    free(token->doubt);
    json_decref(token->json);
    json_decref(token->old_secrets);
}

int64_t token_earlier_end(int64_t first_ms, int64_t second_ms)
{
    return first_ms == 0 || (second_ms != 0 && second_ms < first_ms) ? second_ms : first_ms;
}

/* 0 if that is not an old secret of the token. */
static int64_t old_secret_end_ms(const struct token *token, struct sha256 secret_hash)
{
    return token->old_secrets == NULL
               ? 0
               : doc_number(token->old_secrets, sha256_to_hex(secret_hash).text, 0);
}

int64_t token_secret_end_ms(const struct token *token, struct sha256 secret_hash)
{
    return token_earlier_end(token->expires_ms, old_secret_end_ms(token, secret_hash));
}

void token_table_free(void *self)
{
    struct token_table *table = self;

    for (size_t i = 0; i < table->count; i++) {
        token_release(&table->tokens[i]);
    }
    free(table->tokens);
    json_decref(table->tally.counts);
    free(table);
}

/* Where the name is, or would go. */
static size_t place_of(const struct token_table *table, const char *name)
{
    size_t low = 0;

    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(table->tokens[middle].name, name) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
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
        if (sha256_equals(table->tokens[i].secret_hash, secret_hash) ||
            old_secret_end_ms(&table->tokens[i], secret_hash) != 0) {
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
           units_parse_time(field_get_text(record, "expires"), expires_ms);
}

static int64_t time_of(const struct entry *entry)
{
    int64_t time_ms = 0;

    units_parse_time(entry_fields_decode(entry->record).time, &time_ms);
    return time_ms;
}

/* For the caller to free. */
static char *person_of(struct token_record record)
{
    const char *token = record.parent.token_sha256;

    return mem_printf("%s:%s", token != NULL ? token : "", authorship_name(record.by));
}

static void count_token(struct token_tally *tally, const struct token *token, int64_t day)
{
    SCOPED_FREE char *person = person_of(token->record);

    if (tally->counts == NULL || day != tally->day) {
        json_decref(tally->counts);
        *tally = (struct token_tally){day, token->number, json_object()};
    }
    doc_set_number(tally->counts, person, field_get_number(tally->counts, person) + 1);
}

int64_t token_table_made_today(const struct token_table *table, const json_t *record,
                               int64_t now_ms)
{
    SCOPED_FREE char *person = person_of(token_record_decode(record));

    return table->tally.day == now_ms / DAY_MS ? field_get_number(table->tally.counts, person) : 0;
}

int64_t token_table_held(const struct token_table *table, const json_t *record, int64_t now_ms)
{
    SCOPED_FREE char *person = person_of(token_record_decode(record));
    int64_t count = 0;

    for (size_t i = 0; i < table->count; i++) {
        SCOPED_FREE char *owner = person_of(table->tokens[i].record);

        count += table->tokens[i].expires_ms > now_ms && text_equals(owner, person);
    }
    return count;
}

/* From the record that made it. False if that is not understood. */
static bool token_init(struct token *token, const char *name, json_t *record)
{
    SCOPED(grants) grants = {0};
    struct error ignored;

    *token = (struct token){.name = mem_strdup(name),
                            .json = json_incref(record),
                            .record = token_record_decode(record),
                            .number = entry_fields_decode(record).number};
    if (!token_record_digest(token->record.secret_sha256, &token->secret_hash) ||
        !read_expiry(token->json, &token->expires_ms) ||
        grants_add_list(&grants, token->record.parent.grants, &ignored) != ST_OK) {
        token_release(token);
        return false;
    }
    return true;
}

/* Takes over `token`, in place of one with the same name. */
static void put_token(struct token_table *table, struct token token)
{
    remove_token(table, token.name);

    size_t place = place_of(table, token.name);
    table->tokens = mem_resize(table->tokens, table->count + 1, sizeof(token));
    memmove(&table->tokens[place + 1], &table->tokens[place],
            (table->count++ - place) * sizeof(token));
    table->tokens[place] = token;
}

static bool add_token(struct token_table *table, const char *name, const struct entry *entry)
{
    struct token token;

    if (!token_init(&token, name, entry->record)) {
        return false;
    }
    if (token_table_by_name(table, name) == NULL) {
        count_token(&table->tally, &token, time_of(entry) / DAY_MS);
    }
    put_token(table, token);
    return true;
}

/* A token's record never changes, so it is shared. The codec would copy it. */
json_t *token_table_save(const void *self)
{
    const struct token_table *table = self;
    json_t *tokens = json_array();
    json_t *saved = saved_table_encode(&(struct saved_table){.version = SAVED_VERSION,
                                                             .tally_day = table->tally.day,
                                                             .tally_first = table->tally.first,
                                                             .tally = table->tally.counts});

    for (const struct token *token = table->tokens; token < table->tokens + table->count; token++) {
        struct sha256_hex hash = sha256_to_hex(token->secret_hash);
        json_t *row = saved_token_encode(&(struct saved_token){
            .name = token->name, .secret_sha256 = hash.text, .old_secrets = token->old_secrets});

        json_object_set(row, "record", token->json);
        json_array_append_new(tokens, row);
    }
    json_object_set_new(saved, "tokens", tokens);
    return saved;
}

static bool add_saved_token(struct token_table *table, json_t *json)
{
    struct saved_token saved = saved_token_decode(json);
    struct sha256 secret_hash;
    struct token token;

    if (!token_record_digest(saved.secret_sha256, &secret_hash) ||
        !token_init(&token, saved.name, json_object_get(json, "record"))) {
        return false;
    }
    token.secret_hash = secret_hash;
    token.old_secrets = json_deep_copy(saved.old_secrets);
    put_token(table, token);
    return true;
}

struct token_table *token_table_new(const struct token_journal *journal, json_t *saved)
{
    struct token_table *table = mem_alloc(sizeof(*table));
    struct saved_table known = saved_table_decode(saved);
    bool is_understood = saved == NULL || known.version == SAVED_VERSION;

    table->journal = journal;
    table->tally =
        (struct token_tally){known.tally_day, known.tally_first, json_deep_copy(known.tally)};
    for (size_t i = 0; is_understood && i < json_array_size(known.tokens); i++) {
        is_understood = add_saved_token(table, json_array_get(known.tokens, i));
    }
    if (!is_understood) {
        token_table_free(table);
        return NULL;
    }
    return table;
}

/* No earlier secret outlasts the one that is replaced. */
static bool rotate_token(struct token_table *table, struct token_record rotation)
{
    struct sha256 new_hash;
    int64_t end_ms = 0;
    const char *hash = NULL;
    json_t *end = NULL;

    if (!token_record_digest(rotation.secret_sha256, &new_hash) ||
        rotation.old_secret_expires == NULL ||
        !units_parse_time(rotation.old_secret_expires, &end_ms) || end_ms <= 0) {
        return false;
    }
    if (token_table_by_name(table, rotation.name) == NULL) {
        return true; /* The entry that made it is damaged, and was noted as that. */
    }
    struct token *token = &table->tokens[place_of(table, rotation.name)];
    json_t *json = json_deep_copy(token->json);

    token->old_secrets = token->old_secrets != NULL ? token->old_secrets : json_object();
    json_object_foreach (token->old_secrets, hash, end) {
        json_integer_set(end, token_earlier_end(json_integer_value(end), end_ms));
    }
    doc_set_number(token->old_secrets, sha256_to_hex(token->secret_hash).text, end_ms);
    token->secret_hash = new_hash;
    doc_set_text(json, "rotated", rotation.by.time);
    doc_set_text(json, "old_secret_expires", rotation.old_secret_expires);
    json_decref(token->json);
    token->json = json;
    token->record = token_record_decode(json);
    return true;
}

static bool may_forget(const struct token_table *table, const struct token *token, int64_t now_ms)
{
    const struct token_journal *journal = table->journal;
    int64_t kept_ms = token->record.kind == journal->draft_kind ? 0 : journal->forget_ms;

    return journal->forget_ms > 0 && token->expires_ms != 0 && token->expires_ms < now_ms - kept_ms;
}

int64_t token_table_needed_from(const struct token_table *table, int64_t next, int64_t now_ms)
{
    int64_t first = table->tally.day == now_ms / DAY_MS ? table->tally.first : next;

    for (size_t i = 0; i < table->count; i++) {
        const struct token *token = &table->tokens[i];

        if (token->number < first && !may_forget(table, token, now_ms)) {
            first = token->number;
        }
    }
    return first;
}

/* A node that starts to read too late can miss a token, but cannot honour a revoked one, since a
 * revocation always comes after its token. */
int64_t token_journal_first_needed(const struct token_journal *journal, const struct entry *entry,
                                   int64_t now_ms)
{
    int64_t noted = token_record_decode(entry->record).needed_from;
    int64_t end_ms = time_of(entry) + journal->session_ms;
    int64_t expires_ms = 0;

    if (journal->session_ms == 0) {
        return noted >= 1 && noted <= entry->number ? noted : 1;
    }
    read_expiry(entry->record, &expires_ms);
    bool is_over = end_ms < now_ms && expires_ms < now_ms;
    return is_over && time_of(entry) / DAY_MS < now_ms / DAY_MS ? entry->number : 0;
}

bool token_table_apply(void *self, const struct entry *entry)
{
    struct token_table *table = self;
    const struct token_journal *journal = table->journal;
    struct token_record record = token_record_decode(entry->record);
    bool revokes = record.kind == journal->revoke_kind;
    struct entry_file session = entry_file(revokes ? record.session : entry->number);
    const char *name = journal->session_ms > 0 ? session.text : record.name;
    int64_t time_ms = time_of(entry);

    /* By the record's time, so that all nodes have the same table. */
    for (size_t i = table->count; i-- > 0;) {
        if (may_forget(table, &table->tokens[i], time_ms)) {
            remove_token(table, table->tokens[i].name);
        }
    }
    if (name == NULL || record.kind == KIND_UNKNOWN) {
        return false;
    }
    if (record.kind == journal->rotate_kind) {
        return rotate_token(table, record);
    }
    if (revokes) {
        remove_token(table, name);
        return true;
    }
    return (record.kind == journal->draft_kind || record.kind == journal->create_kind) &&
           add_token(table, name, entry);
}

json_t *token_describe(const json_t *record, bool in_doubt, int64_t now_ms)
{
    static const char *const shown[] = {"name",  "grants",     "expires", "time",
                                        "actor", "actor_name", "rotated", "old_secret_expires"};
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
