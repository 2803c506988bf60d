#include "settings/credential.h"

#include <libgen.h>
#include <string.h>

#include "base/file.h"
#include "base/net.h"
#include "base/text.h"
#include "base/text_file.h"
#include "settings/home.h"

#define SAVED_NAME "admin-token"

enum {
    TOKEN_FILE_MAX_BYTES = 64 * 1024
};

void credential_release(struct credential *credential)
{
    free(credential->token);
    free(credential->origin);
    free(credential->lookup);
    *credential = (struct credential){0};
}

/* Whether it would come through an HTTP header unchanged. */
static enum status check_token(struct span token, const char *origin, struct error *err)
{
    bool fit = token.len > 0 && token.data[0] != ' ' && token.data[token.len - 1] != ' ';

    for (size_t i = 0; fit && i < token.len; i++) {
        fit = token.data[i] >= ' ' && token.data[i] <= '~';
    }
    if (!fit) {
        return error_set(
            err, ST_INVALID,
            "the token in %s must be one line of ASCII, not empty, with no space around it",
            origin);
    }
    return ST_OK;
}

/* --token-file is a flag, and so beats the secrets, which have none. */
static bool is_chosen(const struct settings *settings, const struct setting_value *secret)
{
    return secret->text != NULL && settings->token_file.source != SOURCE_FLAG;
}

static enum status take_setting(const struct settings *settings, const struct setting_value *secret,
                                const char *variable, struct credential *credential,
                                struct error *err)
{
    bool in_file = secret->source == SOURCE_FILE;
    const char *origin = in_file ? settings->config.text : variable;

    if (check_token(span_of(secret->text), origin, err) != ST_OK) {
        return ST_INVALID;
    }
    credential->token = mem_strdup(secret->text);
    credential->origin = mem_strdup(origin);
    credential->lookup = in_file ? NULL : mem_printf("\"$%s\"", variable);
    return ST_OK;
}

/* The one line of a token file that is neither blank nor a comment, without any quotes. */
static enum status find_token(const char *path, struct span text, struct span *token,
                              struct error *err)
{
    struct lines lines = {.rest = text};
    struct span line = {0};
    struct typed_value value;

    if (!lines_next(&lines, &line)) {
        return check_token(SPAN(""), path, err);
    }
    if (typed_value_parse(line, &value, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "%s:%d", path, lines.number);
    }
    SCOPED_FREE char *where = mem_printf("%s:%d", path, lines.number);
    if (!value.is_quoted && (value.comment.len > 0 || memchr(line.data, ' ', line.len) != NULL)) {
        return error_set(err, ST_INVALID,
                         "%s: the line has several words; keep only the token, or put it in quotes",
                         where);
    }
    if (lines_next(&lines, &line)) {
        return error_set(err, ST_INVALID,
                         "%s:%d: a token must be one line, and this is a second; keep one token, "
                         "and start a comment with #",
                         path, lines.number);
    }
    *token = value.text;
    return check_token(*token, where, err);
}

/* A shell expression that gives `token` from the file, whose bytes are `raw`. It works from any
 * folder, and follows a link that is pointed elsewhere. */
static char *lookup_in_file(const char *path, struct span raw, struct span token)
{
    SCOPED_FREE char *here = path[0] == '/' ? NULL : realpath(".", NULL);
    SCOPED_FREE char *full = here == NULL ? mem_strdup(path) : mem_printf("%s/%s", here, path);
    SCOPED(buf) word = {0};
    SCOPED(buf) printable = {0};

    text_add_shell_word(&word, full);
    if (raw.len <= token.len + 1 && span_equals(span_slice(raw, 0, token.len), token) &&
        (raw.len == token.len || raw.data[token.len] == '\n')) {
        return mem_printf("\"$(cat %s)\"", word.data);
    }
    /* Dropping all but printable ASCII undoes line ends, a byte order mark and UTF-16 alike. */
    for (size_t i = 0; i < raw.len; i++) {
        if (raw.data[i] >= ' ' && raw.data[i] <= '~') {
            buf_add_char(&printable, raw.data[i]);
        }
    }
    const char *start = memmem(buf_text(&printable), printable.len, token.data, token.len);
    size_t offset = (size_t)(start - buf_text(&printable));
    return mem_printf("\"$(LC_ALL=C tr -cd ' -~' <%s | cut -c %zu-%zu)\"", word.data, offset + 1,
                      offset + token.len);
}

static enum status take_file(const char *path, struct credential *credential, struct error *err)
{
    SCOPED(buf) raw = {0};
    SCOPED(buf) text = {0};
    struct span token = SPAN("");
    enum status status = file_read(path, TOKEN_FILE_MAX_BYTES, &raw, err);

    if (status != ST_OK) {
        return error_wrap(err, status, "read the token");
    }
    buf_add(&text, buf_span(&raw));
    if (text_decode(&text, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "%s", path);
    }
    if (find_token(path, buf_span(&text), &token, err) != ST_OK) {
        return ST_INVALID;
    }
    credential->token = span_dup(token);
    credential->origin = mem_strdup(path);
    credential->lookup = lookup_in_file(path, buf_span(&raw), token);
    return ST_OK;
}

static enum status save_new_token(const char *path, void (*add_secret)(struct buf *out),
                                  struct error *err)
{
    SCOPED_FREE char *copy = mem_strdup(path);
    const char *folder = dirname(copy);
    SCOPED(buf) line = {0};
    enum status status = folder_make(folder, err);

    add_secret(&line);
    buf_add_char(&line, '\n');
    return status == ST_OK ? file_create(path, folder, buf_span(&line), err) : status;
}

enum status credential_for_server(const struct settings *settings,
                                  void (*add_secret)(struct buf *out),
                                  struct credential *credential, struct error *err)
{
    SCOPED(buf) path = {0};

    if (settings->no_auth.on) {
        return ST_OK;
    }
    if (is_chosen(settings, &settings->admin_token)) {
        return take_setting(settings, &settings->admin_token, "TFLEDGER_ADMIN_TOKEN", credential,
                            err);
    }
    if (settings->token_file.text != NULL) {
        buf_add_text(&path, settings->token_file.text);
    } else if (home_add_path(&path, SAVED_NAME, "--token-file", err) != ST_OK) {
        return ST_INVALID;
    }
    enum status status = take_file(path.data, credential, err);
    if (status != ST_ABSENT) {
        return status;
    }
    /* A server that starts at the same moment may get there first; both then use its token. */
    status = save_new_token(path.data, add_secret, err);
    if (status != ST_OK && status != ST_EXISTS) {
        error_append(err, "; pass another --token-file, or set TFLEDGER_ADMIN_TOKEN");
        return error_wrap(err, ST_FAILED, "save the admin token");
    }
    credential->just_made = status == ST_OK;
    return take_file(path.data, credential, err);
}

enum status credential_for_client(const struct settings *settings, struct credential *credential,
                                  struct error *err)
{
    SCOPED(buf) path = {0};

    if (is_chosen(settings, &settings->token)) {
        return take_setting(settings, &settings->token, "TFLEDGER_TOKEN", credential, err);
    }
    if (is_chosen(settings, &settings->admin_token)) {
        return take_setting(settings, &settings->admin_token, "TFLEDGER_ADMIN_TOKEN", credential,
                            err);
    }
    if (settings->token_file.text != NULL) {
        return take_file(settings->token_file.text, credential, err) == ST_OK ? ST_OK : ST_INVALID;
    }
    if (settings->client_cert.text != NULL || !net_url_is_loopback(settings->url.text) ||
        home_add_path(&path, SAVED_NAME, "--token-file", err) != ST_OK) {
        return ST_OK;
    }
    enum status status = take_file(path.data, credential, err);
    return status == ST_ABSENT ? ST_OK : status;
}
