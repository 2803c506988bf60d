#include "backend/journal/keys.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"

#define FILE_HEADING                                                                               \
    "# tfledger keys, one a line: its id, then the key. The last one encrypts new writes.\n"       \
    "# Keep this file secret, and keep a copy: without it the states cannot be read.\n"

enum {
    /* Small enough to be read into one allocation, so that no copy escapes the wiping. */
    FILE_MAX_BYTES = 60000,
    ADDITION_MAX_BYTES = 512,
    KEY_DIGITS = 2 * CIPHER_KEY_SIZE
};

struct secret_text {
    struct buf buf;
};

static void secret_text_release(struct secret_text *text)
{
    if (text->buf.data != NULL) {
        OPENSSL_cleanse(text->buf.data, text->buf.capacity);
    }
    buf_release(&text->buf);
}

bool key_id_parse(struct span text, struct key_id *id)
{
    unsigned char bytes[KEY_ID_BYTES];

    if (!text_to_bytes_hex(text, bytes, sizeof(bytes))) {
        return false;
    }
    text_from_bytes_hex(id->text, bytes, sizeof(bytes));
    return true;
}

static struct key_id id_of(const struct cipher_key *secret)
{
    struct sha256 mac = sha256_hmac((struct span){(const char *)secret->bytes, CIPHER_KEY_SIZE},
                                    SPAN("tfledger key id"));
    struct key_id id;

    text_from_bytes_hex(id.text, mac.bytes, KEY_ID_BYTES);
    return id;
}

void key_release(struct key *key)
{
    OPENSSL_cleanse(key, sizeof(*key));
}

void keys_free(struct keys *keys)
{
    if (keys != NULL) {
        OPENSSL_cleanse(keys->items, keys->count * sizeof(*keys->items));
        free(keys->items);
        free(keys->path);
        free(keys);
    }
}

static bool find(const struct keys *keys, const struct key_id *id, struct key *key)
{
    for (size_t i = 0; i < keys->count; i++) {
        if (text_equals(keys->items[i].id.text, id->text)) {
            *key = keys->items[i];
            return true;
        }
    }
    return false;
}

static bool is_one_of(char byte, const char *bytes)
{
    return byte != '\0' && strchr(bytes, byte) != NULL;
}

static struct span take_until(struct span *rest, const char *ends)
{
    size_t len = 0;

    while (len < rest->len && !is_one_of(rest->data[len], ends)) {
        len++;
    }
    struct span taken = span_slice(*rest, 0, len);
    *rest = span_slice(*rest, len, SIZE_MAX);
    return taken;
}

static struct span take_word(struct span *rest)
{
    while (rest->len > 0 && is_one_of(rest->data[0], " \t")) {
        *rest = span_slice(*rest, 1, SIZE_MAX);
    }
    return take_until(rest, " \t");
}

/* What is wrong, or NULL. A key that comes again keeps its first place. */
static const char *parse_line(struct span line, struct keys *keys)
{
    struct span words = take_until(&line, "#");
    struct span id = take_word(&words);
    struct span secret = take_word(&words);
    SCOPED(key) key = {0};

    if (!key_id_parse(id, &key.id) || take_word(&words).len > 0 ||
        !text_to_bytes_hex(secret, key.secret.bytes, CIPHER_KEY_SIZE)) {
        return "is not an id of 16 hex digits, a space, and a key of 64";
    }
    if (!text_equals(key.id.text, id_of(&key.secret).text)) {
        return "has a key that does not match its id, so one of the two was changed";
    }
    if (!find(keys, &key.id, &key)) {
        keys->items[keys->count++] = key;
    }
    return NULL;
}

/* May give no key. */
static enum status parse_lines(struct span text, struct keys **keys, struct error *err)
{
    struct lines lines = {.rest = text};
    struct keys *parsed = mem_alloc(sizeof(*parsed));

    parsed->items = mem_resize(NULL, text.len / KEY_DIGITS + 1, sizeof(*parsed->items));
    for (struct span line; lines_next(&lines, &line);) {
        const char *fault = parse_line(line, parsed);

        if (fault != NULL) {
            keys_free(parsed);
            return error_set(err, ST_INVALID,
                             "line %d %s. Restore the line from a copy; a comment starts with #",
                             lines.number, fault);
        }
    }
    *keys = parsed;
    return ST_OK;
}

enum status keys_parse(struct span text, struct keys **keys, struct error *err)
{
    struct keys *parsed = NULL;

    if (parse_lines(text, &parsed, err) != ST_OK) {
        return ST_INVALID;
    }
    if (parsed->count == 0) {
        keys_free(parsed);
        return error_set(err, ST_INVALID,
                         "it holds no key. Restore it from a copy; or, for a first key, run "
                         "`tfledger key new FILE`");
    }
    *keys = parsed;
    return ST_OK;
}

enum status keys_load(const char *path, struct keys **keys, struct error *err)
{
    SCOPED(secret_text) text = {0};
    struct stat info;

    /* Somebody may give the key itself in place of a path. */
    for (const char *at = path; *at != '\0'; at++) {
        if (strspn(at, "0123456789abcdefABCDEF") >= KEY_DIGITS && access(path, F_OK) != 0) {
            return error_set(err, ST_INVALID,
                             "there is no such key file, and its name looks like a key. Give the "
                             "path of the file");
        }
    }
    if (text_file_read(path, FILE_MAX_BYTES, &text.buf, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "read the key file");
    }
    if (keys_parse(buf_span(&text.buf), keys, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "key file %s", path);
    }
    (*keys)->path = mem_strdup(path);
    (*keys)->exposed = stat(path, &info) == 0 && (info.st_mode & S_IROTH) != 0;
    return ST_OK;
}

const struct key *keys_newest(const struct keys *keys)
{
    return &keys->items[keys->count - 1];
}

bool keys_find(const struct keys *keys, const struct key_id *id, struct key *key)
{
    struct keys *fresh = NULL;
    struct error ignored; /* The caller names the key that is missing. */
    struct stat info;

    if (keys == NULL || find(keys, id, key)) {
        return keys != NULL;
    }
    /* A pipe can be read only once. */
    bool found = keys->path != NULL && stat(keys->path, &info) == 0 && S_ISREG(info.st_mode) &&
                 keys_load(keys->path, &fresh, &ignored) == ST_OK && find(fresh, id, key);
    keys_free(fresh);
    return found;
}

static struct key_id add_line(struct span old, int64_t time_ms, struct buf *text)
{
    SCOPED(key) key = {0};

    random_fill(key.secret.bytes, CIPHER_KEY_SIZE);
    key.id = id_of(&key.secret);
    buf_reserve(text, old.len + ADDITION_MAX_BYTES);
    buf_add(text, old.len > 0 ? old : SPAN(FILE_HEADING));
    if (!is_one_of(text->data[text->len - 1], "\r\n")) {
        buf_add_char(text, '\n');
    }
    buf_printf(text, "%s ", key.id.text);
    text_from_bytes_hex(buf_reserve(text, KEY_DIGITS), key.secret.bytes, CIPHER_KEY_SIZE);
    buf_advance(text, KEY_DIGITS);
    buf_printf(text, " # %s\n", units_time(time_ms).text);
    return key.id;
}

/* `old` is NULL for a new file. Else its owner stays, for root may add a key to a server's file. */
static enum status save(const char *path, const char *folder, const struct stat *old,
                        struct span text, struct error *err)
{
    SCOPED(file_draft) draft = {0};

    if (text.len > FILE_MAX_BYTES) {
        return error_set(err, ST_FAILED,
                         "%s is full. Run `tfledger rekey`, and remove the keys that it says are "
                         "no longer needed",
                         path);
    }
    enum status status = file_draft_write(&draft, AT_FDCWD, folder, text, err);
    if (status != ST_OK || old == NULL) {
        return status == ST_OK ? file_draft_create(&draft, path, err) : status;
    }
    if (old->st_uid != geteuid() &&
        (fchown(draft.fd, old->st_uid, old->st_gid) != 0 || fsync(draft.fd) != 0)) {
        return file_failure("keep the owner of", path, err);
    }
    return file_draft_replace(&draft, path, err);
}

enum status keys_add_new(const char *path, int64_t time_ms, struct key_id *id, size_t *count,
                         struct error *err)
{
    SCOPED_FREE char *target = realpath(path, NULL);
    const char *file = target != NULL ? target : path;
    SCOPED_FREE char *folder = file_folder(file);
    SCOPED(descriptor) turn = {open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    SCOPED(secret_text) old = {0};
    SCOPED(secret_text) text = {0};
    struct keys *keys = NULL;
    struct stat info;

    /* Else, of two runs at once, one would drop the other's key. */
    if (turn.fd < 0 || flock(turn.fd, LOCK_EX) != 0) {
        return file_failure("open the folder", folder, err);
    }
    bool exists = lstat(file, &info) == 0;
    if (exists && !S_ISREG(info.st_mode)) {
        return error_set(err, ST_INVALID, "%s is not a plain file, or a link to one", path);
    }
    if ((exists && text_file_read(file, FILE_MAX_BYTES, &old.buf, err) != ST_OK) ||
        parse_lines(buf_span(&old.buf), &keys, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "%s is left as it is", path);
    }
    *count = keys->count + 1;
    keys_free(keys);
    *id = add_line(buf_span(&old.buf), time_ms, &text.buf);
    return save(file, folder, exists ? &info : NULL, buf_span(&text.buf), err);
}
