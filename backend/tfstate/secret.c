/* The set of secret texts, and finding them. */
#include "backend/tfstate/secret.h"

#include <string.h>

#include "base/budget.h"
#include "base/digest.h"
#include "base/random.h"
#include "base/text.h"

enum {
    /* How often a text may have been JSON-escaped. */
    ESCAPE_LEVELS_MAX = 6,
    FORMER_MAX = 4096,
};

/* Recognizes a text that is not kept. It is stored as the hex of these bytes. */
struct text_digest {
    uint8_t len;
    uint8_t start_hash[2]; /* Says at which places of a text the digest is worth computing. */
    char salt[8];
    uint8_t digest[16];
};

/* A hash table by `start_hash`. Its chains count from 1, and end with 0. */
struct former_secrets {
    uint16_t first[UINT16_MAX + 1];
    uint16_t next[FORMER_MAX + 1];
    struct text_digest digests[FORMER_MAX + 1];
};

void secrets_release(struct secrets *secrets)
{
    matcher_release(&secrets->texts);
    json_decref(secrets->short_values);
    json_decref(secrets->key_numbers);
    free(secrets->former);
    *secrets = (struct secrets){0};
}

/* Whatever contains the value contains its middle. The start is often the same for all of a kind.
 */
struct span secret_excerpt(struct span value)
{
    size_t spare = value.len > MATCHER_PATTERN_MAX ? value.len - MATCHER_PATTERN_MAX : 0;

    return span_slice(value, spare / 2, value.len < SECRET_MIN_BYTES ? 0 : MATCHER_PATTERN_MAX);
}

/* The client indents and prefixes what it prints, so each line is looked for alone. A long line is
 * cut into pieces, of which the last overlaps the one before. */
static void split_lines(const char *text, size_t min_bytes, struct strings *pieces)
{
    while (*text != '\0') {
        size_t len = strcspn(text, "\n");
        struct span line = span_trim((struct span){text, len});
        size_t last = line.len > MATCHER_PATTERN_MAX ? line.len - MATCHER_PATTERN_MAX : 0;

        for (size_t at = 0; line.len >= min_bytes && at < line.len; at += MATCHER_PATTERN_MAX) {
            strings_add(pieces, span_slice(line, at < last ? at : last, MATCHER_PATTERN_MAX));
        }
        text += len + (text[len] == '\n');
    }
}

static void split_value(const char *text, size_t min_bytes, struct strings *pieces)
{
    struct span excerpt = secret_excerpt(span_of(text));

    split_lines(text, min_bytes, pieces);
    if (excerpt.len > 0 && strchr(text, '\n') != NULL) {
        strings_add(pieces, excerpt);
    }
}

/* The closing quote of the string that opens at `quote`, or the end of its line. */
static const char *string_end(const char *quote)
{
    const char *at = quote + 1;

    while (*at != '\0' && *at != '"' && *at != '\n') {
        at += at[0] == '\\' && at[1] != '\0' ? 2 : 1;
    }
    return at;
}

/* A client prints each string of a list or a map alone. The keys of a map are not secret. */
static void split_hcl_strings(const char *text, struct strings *pieces)
{
    for (const char *start = strchr(text, '"'); start != NULL; start = strchr(text, '"')) {
        const char *end = string_end(start);
        SCOPED(buf) meant = {0};

        text = end + (*end == '"');
        char next = text[strspn(text, " \t")];
        if (*end == '"' && next != '=' && next != ':') {
            scan_text_add_unescaped(&meant, (struct span){start + 1, (size_t)(end - start - 1)});
            split_value(buf_text(&meant), SECRET_VARIABLE_MIN_BYTES, pieces);
        }
    }
}

static void split_variables(const json_t *variables, struct strings *pieces)
{
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const json_t *variable = json_array_get(variables, i);
        const char *value = doc_flag(variable, "sensitive") ? doc_text(variable, "value", "") : "";

        split_value(value, SECRET_VARIABLE_MIN_BYTES, pieces);
        if (doc_flag(variable, "hcl")) {
            split_hcl_strings(value, pieces);
        }
    }
}

static void add_pieces(struct secrets *secrets, const struct strings *pieces)
{
    for (size_t i = 0; i < pieces->count; i++) {
        matcher_add(&secrets->texts, span_of(pieces->items[i]));
    }
}

size_t secrets_memory_bytes(const struct strings *texts)
{
    size_t bytes = 0;

    for (size_t i = 0; i < texts->count; i++) {
        bytes += MATCHER_BYTES_PER_PATTERN + MATCHER_BYTES_PER_BYTE * strlen(texts->items[i]);
    }
    return bytes;
}

void secrets_add_marked(struct secrets *secrets, const struct strings *values)
{
    for (size_t i = 0; i < values->count; i++) {
        struct span excerpt = secret_excerpt(span_of(values->items[i]));
        SCOPED(strings) pieces = {0};

        if (secrets->is_for_log) {
            split_value(values->items[i], SECRET_MIN_BYTES, &pieces);
            add_pieces(secrets, &pieces);
        } else if (excerpt.len > 0) {
            matcher_add(&secrets->texts, excerpt);
        }
    }
}

void secrets_add_variable_part(struct secrets *secrets, struct span text)
{
    SCOPED_FREE char *value = span_dup(text);
    SCOPED(strings) pieces = {0};

    split_value(value, SECRET_VARIABLE_MIN_BYTES, &pieces);
    add_pieces(secrets, &pieces);
    if (pieces.count == 0 && text.len > 0) {
        secrets->short_values =
            secrets->short_values != NULL ? secrets->short_values : json_object();
        json_object_setn_new_nocheck(secrets->short_values, text.data, text.len, json_true());
    }
}

/* Of the first SECRET_VARIABLE_MIN_BYTES. It is stored, so it must never change. */
static uint16_t hash_start(const char *text)
{
    uint64_t start = 0;

    for (size_t i = 0; i < SECRET_VARIABLE_MIN_BYTES; i++) {
        start = start << 8 | (unsigned char)text[i];
    }
    return (uint16_t)((start * 0x9e3779b97f4a7c15U) >> 48);
}

static struct sha256 salted_digest(const struct text_digest *known, const char *text)
{
    char salted[sizeof(known->salt) + MATCHER_PATTERN_MAX];

    memcpy(salted, known->salt, sizeof(known->salt));
    memcpy(salted + sizeof(known->salt), text, known->len);
    return sha256_of((struct span){salted, sizeof(known->salt) + known->len});
}

static json_t *encode_digest(const char *piece)
{
    uint16_t start = hash_start(piece);
    struct text_digest known = {.len = (uint8_t)strlen(piece),
                                .start_hash = {(uint8_t)(start >> 8), (uint8_t)start}};
    char hex[2 * sizeof(known) + 1];

    random_fill(known.salt, sizeof(known.salt));
    struct sha256 digest = salted_digest(&known, piece);
    memcpy(known.digest, digest.bytes, sizeof(known.digest));
    text_from_bytes_hex(hex, &known, sizeof(known));
    return json_string(hex);
}

json_t *secrets_former(const json_t *holder, const json_t *variables)
{
    json_t *former = json_array();
    json_auto_t *seen = json_object();
    SCOPED(strings) pieces = {0};

    split_variables(variables, &pieces);
    size_t staying = pieces.count;
    split_variables(json_object_get(holder, "variables"), &pieces);
    /* The newest come first, and the oldest are dropped. */
    for (size_t i = 0; i < pieces.count && json_array_size(former) < FORMER_MAX; i++) {
        if (i >= staying && json_object_get(seen, pieces.items[i]) == NULL) {
            json_array_append_new(former, encode_digest(pieces.items[i]));
        }
        json_object_set_new_nocheck(seen, pieces.items[i], json_true());
    }
    json_array_extend(former, json_object_get(holder, "former_secrets"));
    while (json_array_size(former) > FORMER_MAX) {
        json_array_remove(former, json_array_size(former) - 1);
    }
    return former;
}

void secrets_add_variables(struct secrets *secrets, const json_t *holder)
{
    const json_t *list = json_object_get(holder, "former_secrets");
    struct former_secrets *former = json_array_size(list) > 0 ? mem_alloc(sizeof(*former)) : NULL;
    SCOPED(strings) pieces = {0};

    split_variables(json_object_get(holder, "variables"), &pieces);
    add_pieces(secrets, &pieces);
    for (uint16_t n = 1; former != NULL && n <= json_array_size(list) && n <= FORMER_MAX; n++) {
        struct text_digest *known = &former->digests[n];

        if (text_to_bytes_hex(span_of(json_string_value(json_array_get(list, n - 1U))), known,
                              sizeof(*known))) {
            uint16_t *first = &former->first[known->start_hash[0] << 8 | known->start_hash[1]];

            former->next[n] = *first;
            *first = n;
        }
    }
    secrets->former = former;
}

enum status secrets_add_variables_within_budget(struct secrets *secrets, const json_t *holder,
                                                struct error *err)
{
    SCOPED(strings) pieces = {0};
    bool has_former = json_array_size(json_object_get(holder, "former_secrets")) > 0;

    split_variables(json_object_get(holder, "variables"), &pieces);
    enum status status = budget_reserve(
        secrets_memory_bytes(&pieces) + (has_former ? sizeof(struct former_secrets) : 0), err);
    if (status == ST_OK) {
        secrets_add_variables(secrets, holder);
    }
    return status;
}

/* As matcher_find. */
static bool find_former(const struct former_secrets *former, struct span text, bool *covered)
{
    bool found = false;

    for (size_t at = 0; former != NULL && at + SECRET_VARIABLE_MIN_BYTES <= text.len; at++) {
        for (size_t n = former->first[hash_start(text.data + at)]; n != 0; n = former->next[n]) {
            const struct text_digest *known = &former->digests[n];

            if (known->len > text.len - at) {
                continue;
            }
            struct sha256 digest = salted_digest(known, text.data + at);
            if (memcmp(digest.bytes, known->digest, sizeof(known->digest)) == 0) {
                if (covered == NULL) {
                    return true;
                }
                memset(covered + at, true, known->len);
                found = true;
            }
        }
    }
    return found;
}

/* Sets the flags of the escapes in `text` that stand for bytes which `plain_covered` flags. */
static void cover_escaped(struct span text, const bool *plain_covered, bool *covered)
{
    SCOPED(buf) plain = {0};

    for (struct span rest = text; rest.len > 0;) {
        size_t start = text.len - rest.len;
        bool is_covered = plain_covered[plain.len];

        scan_text_unescape_next(&plain, &rest);
        if (is_covered) {
            memset(covered + start, true, text.len - rest.len - start);
        }
    }
}

/* As matcher_find. It looks at the text, and again after each round of undoing its escapes. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than ESCAPE_LEVELS_MAX. */
static bool find_secrets(struct secrets *secrets, struct span text, int level, bool *covered)
{
    if (text.len < SECRET_VARIABLE_MIN_BYTES ||
        (secrets->texts.nodes == NULL && secrets->former == NULL)) {
        return false;
    }
    bool found = matcher_find(&secrets->texts, text, covered);
    found |= find_former(secrets->former, text, covered);
    if ((found && covered == NULL) || level == ESCAPE_LEVELS_MAX ||
        memchr(text.data, '\\', text.len) == NULL) {
        return found;
    }
    SCOPED(buf) plain = {0};
    scan_text_add_unescaped(&plain, text);

    SCOPED_FREE bool *plain_covered = covered == NULL ? NULL : mem_alloc(plain.len);
    bool found_escaped = find_secrets(secrets, buf_span(&plain), level + 1, plain_covered);
    if (found_escaped && covered != NULL) {
        cover_escaped(text, plain_covered, covered);
    }
    return found || found_escaped;
}

bool secrets_occur_in(struct secrets *secrets, struct span text)
{
    return find_secrets(secrets, text, 0, NULL);
}

void secrets_add_masked(struct secrets *secrets, struct span text, struct buf *out)
{
    SCOPED_FREE bool *covered = mem_alloc(text.len + 1);

    find_secrets(secrets, text, 0, covered);
    for (size_t start = 0, end = 0; start < text.len; start = end) {
        while (end < text.len && covered[end] == covered[start]) {
            end++;
        }
        buf_add(out, covered[start] ? SPAN("***") : span_slice(text, start, end - start));
    }
}

bool secrets_add_key(struct secrets *secrets, struct span key, struct buf *out)
{
    if (!secrets_occur_in(secrets, key)) {
        buf_add(out, key);
        return false;
    }
    json_t *numbers = secrets->key_numbers != NULL ? secrets->key_numbers : json_object();
    if (json_object_getn(numbers, key.data, key.len) == NULL) {
        json_object_setn_new_nocheck(
            numbers, key.data, key.len,
            json_sprintf("(sensitive key %zu)", json_object_size(numbers) + 1));
    }
    secrets->key_numbers = numbers;
    buf_add_text(out, json_string_value(json_object_getn(numbers, key.data, key.len)));
    return true;
}

char *secrets_hide_keys(struct secrets *secrets, const char *address)
{
    struct buf out = {0};

    for (const char *quote; (quote = strchr(address, '"')) != NULL;) {
        const char *end = string_end(quote);
        struct span written = {quote + 1, (size_t)(end - quote - 1)};
        SCOPED(buf) key = {0};
        SCOPED(buf) shown = {0};

        /* An address doubles the first character of ${ and %{. */
        for (struct span rest = written; rest.len > 0;) {
            rest = span_slice(rest, span_starts_with(rest, "$${") || span_starts_with(rest, "%%{"),
                              SIZE_MAX);
            scan_text_unescape_next(&key, &rest);
        }
        buf_add(&out, (struct span){address, (size_t)(written.data - address)});
        buf_add(&out,
                secrets_add_key(secrets, buf_span(&key), &shown) ? buf_span(&shown) : written);
        buf_add(&out, (struct span){end, *end != '\0'});
        address = end + (*end != '\0');
    }
    buf_add_text(&out, address);
    return buf_detach(&out);
}

void secrets_set_address(struct secrets *secrets, json_t *view, const char *key,
                         const char *address)
{
    SCOPED_FREE char *shown = secrets_hide_keys(secrets, address);

    doc_set_text(view, key, shown);
}
