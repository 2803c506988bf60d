#include "backend/journal/key_file.h"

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
    "# tfledger keys, one a line: its id, then the key. The last one is the newest.\n"             \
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

const char *authentication_word(enum authentication authentication)
{
    static const char *const words[] = {
        [AUTHENTICATION_PENDING] = "authenticating", [AUTHENTICATION_ON] = "authenticated"};

    return words[authentication];
}

enum authentication authentication_named(struct span word)
{
    enum authentication named = AUTHENTICATION_ON;

    while (named != AUTHENTICATION_OFF && !span_equals(word, span_of(authentication_word(named)))) {
        named--;
    }
    return named;
}

void key_file_release(struct key_file *file)
{
    if (file->lines != NULL) {
        OPENSSL_cleanse(file->lines, file->count * sizeof(*file->lines));
    }
    free(file->lines);
    *file = (struct key_file){0};
}

static void key_line_release(struct key_line *key)
{
    OPENSSL_cleanse(key, sizeof(*key));
}

const struct key_line *key_file_find(const struct key_file *file, const struct key_id *id)
{
    for (size_t i = 0; i < file->count; i++) {
        if (text_equals(file->lines[i].id.text, id->text)) {
            return &file->lines[i];
        }
    }
    return NULL;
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
static const char *parse_line(struct span line, struct key_file *file)
{
    struct span words = take_until(&line, "#");
    struct span id = take_word(&words);
    struct span secret = take_word(&words);
    struct span word = take_word(&words);
    SCOPED(key_line) key = {.authentication = authentication_named(word)};

    if (!key_id_parse(id, &key.id) || take_word(&words).len > 0 ||
        (word.len > 0 && key.authentication == AUTHENTICATION_OFF) ||
        !text_to_bytes_hex(secret, key.secret.bytes, CIPHER_KEY_SIZE)) {
        return "is not an id of 16 hex digits, a key of 64, and perhaps the word authenticated";
    }
    if (!text_equals(key.id.text, id_of(&key.secret).text)) {
        return "has a key that does not match its id, so one of the two was changed";
    }
    if (word.len > 0 && file->authentication != AUTHENTICATION_PENDING) {
        file->authentication = key.authentication;
    }
    size_t place = 0;
    while (place < file->count && !text_equals(file->lines[place].id.text, key.id.text)) {
        place++;
    }
    if (place == file->count || word.len > 0) {
        file->lines[place] = key;
        file->count += place == file->count;
    }
    return NULL;
}

/* May give no key. */
static enum status parse_lines(struct span text, struct key_file *file, struct error *err)
{
    struct lines lines = {.rest = text};

    file->lines = mem_resize(NULL, text.len / KEY_DIGITS + 1, sizeof(*file->lines));
    for (struct span line; lines_next(&lines, &line);) {
        const char *fault = parse_line(line, file);

        if (fault != NULL) {
            key_file_release(file);
            return error_set(err, ST_INVALID,
                             "line %d %s. Restore the line from a copy; a comment starts with #",
                             lines.number, fault);
        }
    }
    return ST_OK;
}

enum status key_file_parse(struct span text, struct key_file *file, struct error *err)
{
    if (parse_lines(text, file, err) != ST_OK) {
        return ST_INVALID;
    }
    if (file->count == 0) {
        key_file_release(file);
        return error_set(err, ST_INVALID,
                         "it holds no key. Restore it from a copy; or, for a first key, run "
                         "`tfledger key new FILE`");
    }
    return ST_OK;
}

enum status key_file_load(const char *path, struct key_file *file, struct error *err)
{
    SCOPED(secret_text) text = {0};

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
    return key_file_parse(buf_span(&text.buf), file, err) == ST_OK
               ? ST_OK
               : error_wrap(err, ST_INVALID, "key file %s", path);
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

/* Adds to `text` what is to replace `old`, which `file` was parsed from. */
typedef void key_file_editor(void *self, const struct key_file *file, struct span old,
                             struct buf *text);

static enum status edit_file(const char *path, key_file_editor *edit, void *self, struct error *err)
{
    SCOPED_FREE char *target = realpath(path, NULL);
    const char *real = target != NULL ? target : path;
    SCOPED_FREE char *folder = file_folder(real);
    SCOPED(descriptor) folder_lock = {open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    SCOPED(secret_text) old = {0};
    SCOPED(secret_text) text = {0};
    SCOPED(key_file) file = {0};
    struct stat info;

    /* Else, of two runs at once, one would drop the other's key. */
    if (folder_lock.fd < 0 || flock(folder_lock.fd, LOCK_EX) != 0) {
        return file_failure("open the folder", folder, err);
    }
    bool exists = lstat(real, &info) == 0;
    if (exists && !S_ISREG(info.st_mode)) {
        return error_set(err, ST_INVALID, "%s is not a plain file, or a link to one", path);
    }
    if ((exists && text_file_read(real, FILE_MAX_BYTES, &old.buf, err) != ST_OK) ||
        parse_lines(buf_span(&old.buf), &file, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "%s is left as it is", path);
    }
    /* It must not grow later, which would leave a copy that is not wiped. */
    buf_reserve(&text.buf, 2 * old.buf.len + ADDITION_MAX_BYTES);
    edit(self, &file, buf_span(&old.buf), &text.buf);
    return save(real, folder, exists ? &info : NULL, buf_span(&text.buf), err);
}

static void add_word(struct buf *text, enum authentication authentication)
{
    if (authentication != AUTHENTICATION_OFF) {
        buf_printf(text, " %s", authentication_word(authentication));
    }
}

struct addition {
    int64_t time_ms;
    struct key_id *id;
    size_t *count;
};

static void add_new_key(void *self, const struct key_file *file, struct span old, struct buf *text)
{
    struct addition *addition = self;
    SCOPED(key_line) key = {0};

    random_fill(key.secret.bytes, CIPHER_KEY_SIZE);
    *addition->id = id_of(&key.secret);
    *addition->count = file->count + 1;
    buf_add(text, old.len > 0 ? old : SPAN(FILE_HEADING));
    if (!is_one_of(text->data[text->len - 1], "\r\n")) {
        buf_add_char(text, '\n');
    }
    buf_printf(text, "%s ", addition->id->text);
    text_from_bytes_hex(buf_reserve(text, KEY_DIGITS), key.secret.bytes, CIPHER_KEY_SIZE);
    buf_advance(text, KEY_DIGITS);
    add_word(text, file->count == 0 ? AUTHENTICATION_ON : file->authentication);
    buf_printf(text, " # %s\n", units_time(addition->time_ms).text);
}

enum status key_file_add_new(const char *path, int64_t time_ms, struct key_id *id, size_t *count,
                             struct error *err)
{
    return edit_file(path, add_new_key, &(struct addition){time_ms, id, count}, err);
}

static void set_words(void *self, const struct key_file *file, struct span old, struct buf *text)
{
    struct lines lines = {.rest = old};
    const char *copied = old.data;

    (void)file;
    for (struct span line; lines_next(&lines, &line);) {
        struct span words = take_until(&line, "#");

        take_word(&words);
        struct span secret = take_word(&words);
        struct span word = take_word(&words);

        buf_add(text, (struct span){copied, (size_t)(secret.data + secret.len - copied)});
        add_word(text, *(enum authentication *)self);
        copied = word.len > 0 ? word.data + word.len : secret.data + secret.len;
    }
    buf_add(text, span_slice(old, (size_t)(copied - old.data), SIZE_MAX));
}

enum status key_file_set_authentication(const char *path, enum authentication authentication,
                                        struct error *err)
{
    return edit_file(path, set_words, &authentication, err) == ST_OK
               ? ST_OK
               : error_wrap(err, ST_FAILED, "write `%s` after each key in the key file",
                            authentication_word(authentication));
}
