#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "backend/auth/logins.h"
#include "backend/auth/tokens.h"
#include "backend/tfstate/summary.h"
#include "base/doc.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "migrate/disk.h"
#include "migrate/remote.h"
#include "migrate/sources/drivers.h"

#define CREDENTIALS "TF_HTTP_USERNAME and TF_HTTP_PASSWORD"

enum {
    /* GitLab does not list serials, so each is asked for. */
    OLDER_SERIALS_MAX = 10000,
    CURRENT = -1 /* In place of a serial. */
};

struct lock_call {
    const char *method;
    char *address;
};

struct backend {
    struct remote remote;
    char *address;
    char *origin;
    bool gitlab;
    struct lock_call lock;
    struct lock_call unlock;

    struct buf current; /* As `versions` last read it. */
    int64_t first_serial;
    struct sha256_hex *older; /* From `first_serial` up; empty for a gap. */
};

static void http_close(void *self)
{
    struct backend *backend = self;

    remote_release(&backend->remote);
    free(backend->address);
    free(backend->origin);
    free(backend->lock.address);
    free(backend->unlock.address);
    buf_release(&backend->current);
    free(backend->older);
    free(backend);
}

/* Keeps a tfledger token from being sent to the source. The admin's token and a JWT have no fixed
 * form, so the password is also compared with the token in use. */
static enum status check_password(const struct source_options *options, struct error *err)
{
    struct span password = span_trim(span_of(getenv("TF_HTTP_PASSWORD")));

    if (tokens_is_secret(password) || logins_is_secret(password) ||
        (password.len > 0 && span_equals(password, span_of(options->own_token)))) {
        return error_set(err, ST_INVALID,
                         "TF_HTTP_PASSWORD holds a tfledger token, as it does after `tfledger "
                         "env`, and the source must not get that. Set " CREDENTIALS " to the "
                         "source's own, or unset them. From another tfledger server, migrate what "
                         "`tfledger export` writes");
    }
    return ST_OK;
}

static char *basic_authorization(void)
{
    struct span user = span_of(getenv("TF_HTTP_USERNAME"));
    struct span password = span_of(getenv("TF_HTTP_PASSWORD"));
    SCOPED(buf) pair = {0};
    struct buf header = {0};

    if (user.len + password.len == 0) {
        return NULL;
    }
    buf_add(&pair, user);
    buf_add_char(&pair, ':');
    buf_add(&pair, password);
    buf_add_text(&header, "Basic ");
    text_add_base64(&header, buf_span(&pair));
    return buf_detach(&header);
}

static enum status check_lock_call(const struct backend *backend, const char *flag,
                                   const struct lock_call *call, struct error *err)
{
    static const char *const writing[] = {"POST", "PUT", "PATCH", "DELETE"};
    SCOPED_FREE char *shown = NULL;

    if (remote_url_shown(call->address, &shown, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "--%s-address", flag);
    }
    if (remote_would_leak(&backend->remote, backend->address, call->address)) {
        return error_set(err, ST_INVALID,
                         "--%s-address has another scheme, host or port than SOURCE, and must not "
                         "get SOURCE's credentials. Correct it, or stop the state's clients and "
                         "give --no-lock in its place",
                         flag);
    }
    if (call->method[0] == '\0' ||
        call->method[strspn(call->method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")] != '\0') {
        return error_set(err, ST_INVALID, "--%s-method must be a word in capitals, such as POST",
                         flag);
    }
    /* On some backends only the query tells the lock from the state. */
    bool on_state =
        text_equals(shown, backend->origin) &&
        span_equals(span_of(strchr(call->address, '?')), span_of(strchr(backend->address, '?')));
    for (size_t i = 0; on_state && i < COUNT_OF(writing); i++) {
        if (text_equals(call->method, writing[i])) {
            return error_set(err, ST_INVALID,
                             "%s to the state's own address would change the state; give "
                             "--%s-address too",
                             call->method, flag);
        }
    }
    return ST_OK;
}

static const char *either(const char *given, const char *fallback)
{
    return given != NULL ? given : fallback;
}

/* What lies below a state at GitLab. The query stays, since it may be what gives access. */
static char *gitlab_address(const struct backend *backend, const char *leaf)
{
    const char *query = backend->address + strcspn(backend->address, "?#");
    size_t len = strlen(backend->origin);

    while (backend->origin[len - 1] == '/') {
        len--;
    }
    return mem_printf("%.*s/%s%s", (int)len, backend->origin, leaf, query);
}

static enum status set_up_lock(struct backend *backend, const struct source_options *options,
                               struct error *err)
{
    SCOPED_FREE char *usual =
        backend->gitlab ? gitlab_address(backend, "lock") : mem_strdup(backend->address);

    backend->lock = (struct lock_call){
        either(options->lock_method, backend->gitlab ? "POST" : "LOCK"),
        mem_strdup(either(options->lock_address, usual)),
    };
    backend->unlock = (struct lock_call){
        either(options->unlock_method, backend->gitlab ? "DELETE" : "UNLOCK"),
        mem_strdup(either(options->unlock_address, backend->lock.address)),
    };
    enum status status = check_lock_call(backend, "lock", &backend->lock, err);
    return status == ST_OK ? check_lock_call(backend, "unlock", &backend->unlock, err) : status;
}

static enum status http_open(const char *text, const struct source_options *options, void **self,
                             struct error *err)
{
    char *origin = NULL;

    if (check_password(options, err) != ST_OK) {
        return ST_INVALID;
    }
    if (remote_url_shown(text, &origin, err) != ST_OK) {
        error_append(err, "; credentials go in " CREDENTIALS);
        return error_wrap(err, ST_INVALID, "SOURCE");
    }
    struct backend *backend = mem_alloc(sizeof(*backend));
    backend->origin = origin;
    backend->address = mem_strdup(text);
    backend->gitlab = fnmatch("*/api/v4/projects/*/terraform/state/?*", origin, 0) == 0;
    remote_init(&backend->remote, options, basic_authorization(),
                "set " CREDENTIALS " to credentials that may read and lock it there");
    if (set_up_lock(backend, options, err) != ST_OK) {
        http_close(backend);
        return ST_INVALID;
    }
    *self = backend;
    return ST_OK;
}

static enum status http_states(void *self, struct source_states *states, struct error *err)
{
    const struct backend *backend = self;
    struct source_state *state = source_states_add(states);
    SCOPED_FREE char *path = mem_strdup(backend->origin);
    SCOPED(buf) name = {0};

    (void)err;
    for (size_t len = strlen(path); len > 0 && path[len - 1] == '/'; len--) {
        path[len - 1] = '\0';
    }
    state->origin = mem_strdup(backend->origin);
    state->name = mem_strdup(text_add_url_decoded(&name, span_of(basename(path))) ? buf_text(&name)
                                                                                  : basename(path));
    return ST_OK;
}

static enum status read_current(struct backend *backend, struct error *err)
{
    enum status status =
        remote_get(&backend->remote, backend->address, backend->address, &backend->current, err);

    if (status == ST_ABSENT || (status == ST_OK && backend->current.len == 0)) {
        return error_set(err, ST_FAILED,
                         "there is no state at this address; check it, and " CREDENTIALS);
    }
    return status;
}

/* GitLab demands every one of these members. */
static void add_lock_body(const struct backend *backend, const char *id, struct buf *body)
{
    json_auto_t *lock = json_pack(
        "{ss ss ss ss ss ss ss}", "ID", id, "Operation", "migrate", "Info",
        "Reading this state, to copy it", "Who", "tfledger migrate", "Version", TFLEDGER_VERSION,
        "Created", units_time(clock_wall_ms(backend->remote.options.clock)).text, "Path", "");

    doc_dump(lock, body);
}

/* `held` becomes whether the lock may be ours, as it may when no reply came. */
static enum status take_lock(struct backend *backend, const char *id, struct span body, bool *held,
                             struct error *err)
{
    SCOPED(http_answer) answer = {0};
    struct http_call call = {
        .method = backend->lock.method, .url = backend->lock.address, .body = body};
    enum status status = remote_send(&backend->remote, call, false, &answer, err);
    json_auto_t *holder = doc_parse(buf_span(&answer.body));
    bool taken = answer.status == 409 || answer.status == 423;

    *held = status == ST_UNAVAILABLE || answer.status / 100 == 2 ||
            (taken && text_equals(doc_text(holder, "ID", NULL), id));
    if (status != ST_OK || *held) {
        return status;
    }
    if (taken && doc_text(holder, "ID", NULL) == NULL) {
        return error_set(err, ST_LOCKED,
                         "it is locked, and the source does not say by whom. Run this again later. "
                         "If no client is running, a reply was lost and the lock is this run's; "
                         "free it with: terraform force-unlock %s",
                         id);
    }
    if (taken) {
        return error_set(err, ST_LOCKED,
                         "it is locked by %.100s, with the ID %.100s. Run this again when that has "
                         "finished",
                         doc_text(holder, "Who", "somebody"), doc_text(holder, "ID", ""));
    }
    remote_refusal(&backend->remote, answer.status, err);
    error_append(err, ". Give --lock-address, --lock-method and --unlock-method as the backend "
                      "block has them, or --no-lock if it has no locks");
    return error_wrap(err, ST_FAILED, "lock it");
}

static enum status release_lock(struct backend *backend, struct span body, struct error *err)
{
    SCOPED(http_answer) answer = {0};
    struct http_call call = {
        .method = backend->unlock.method, .url = backend->unlock.address, .body = body};
    enum status status = remote_send(&backend->remote, call, true, &answer, err);

    if (status == ST_OK && answer.status / 100 != 2) {
        return remote_refusal(&backend->remote, answer.status, err);
    }
    return status;
}

/* The lock is held for one GET only, so that even a kill is unlikely to leave it behind. */
static enum status read_under_lock(struct backend *backend, struct error *err)
{
    SCOPED(buf) body = {0};
    struct error unlock_err;
    char id[RANDOM_ID_SIZE];
    bool held = false;

    random_id(id);
    add_lock_body(backend, id, &body);
    enum status status = take_lock(backend, id, buf_span(&body), &held, err);
    if (status == ST_OK) {
        status = read_current(backend, err);
    }
    if (held && release_lock(backend, buf_span(&body), &unlock_err) != ST_OK) {
        return error_set(err, ST_FAILED,
                         "unlock it: %s. It may still be locked there; free it with: terraform "
                         "force-unlock %s",
                         unlock_err.message, id);
    }
    return status;
}

static enum status read_serial(struct backend *backend, int64_t serial, struct buf *bytes,
                               struct error *err)
{
    SCOPED_FREE char *leaf = mem_printf("versions/%" PRId64, serial);
    SCOPED_FREE char *url = gitlab_address(backend, leaf);

    if (source_is_stopped(&backend->remote.options)) {
        return error_set(err, ST_FAILED, "interrupted");
    }
    return remote_get(&backend->remote, backend->origin, url, bytes, err);
}

static enum status probe_serial(void *self, size_t index, struct error *err)
{
    struct backend *backend = self;
    SCOPED(buf) bytes = {0};
    enum status status = read_serial(backend, backend->first_serial + (int64_t)index, &bytes, err);

    if (status == ST_OK) {
        backend->older[index] = digest_of_bytes(&bytes);
    }
    return status == ST_ABSENT ? ST_OK : status;
}

/* 0 for what is not a state, which the runner explains. */
static int64_t serial_of(struct span bytes)
{
    struct tfstate_reader *reader = tfstate_reader_new(TFSTATE_DEPTH_DEFAULT);
    struct tfstate_summary summary;
    struct error err;

    tfstate_reader_add(reader, bytes);
    enum status status = tfstate_reader_finish(reader, &summary, &err);
    tfstate_reader_free(reader);
    return status == ST_OK ? summary.serial : 0;
}

static enum status http_versions(void *self, const struct source_state *state,
                                 struct source_versions *versions, struct error *err)
{
    struct backend *backend = self;
    /* Look first: locking a mistyped name makes an empty state on GitLab and others. */
    enum status status = read_current(backend, err);

    (void)state;
    if (status == ST_OK && !backend->remote.options.no_lock) {
        status = read_under_lock(backend, err);
    }
    if (status != ST_OK) {
        return status;
    }
    int64_t serial = backend->gitlab ? serial_of(buf_span(&backend->current)) : 0;
    size_t count = serial < OLDER_SERIALS_MAX ? (size_t)serial : OLDER_SERIALS_MAX;

    free(backend->older);
    backend->older = mem_alloc((count + 1) * sizeof(*backend->older));
    backend->first_serial = serial - (int64_t)count;
    status = parallel_for(count, probe_serial, backend, err);
    if (status != ST_OK) {
        return error_wrap(err, status, "look for older serials");
    }
    for (size_t i = 0; i < count; i++) {
        if (backend->older[i].text[0] != '\0') {
            struct source_version *version = source_versions_add(versions);

            version->id = mem_strdup(backend->older[i].text);
            version->number = backend->first_serial + (int64_t)i;
            version->label = mem_printf("serial %" PRId64, version->number);
        }
    }
    struct source_version *current = source_versions_add(versions);
    current->id = mem_strdup(digest_of_bytes(&backend->current).text);
    current->label = mem_strdup("the current state");
    current->number = CURRENT;
    versions->ordered = true;
    source_versions_drop_repeats(versions);
    return ST_OK;
}

static enum status http_read(void *self, const struct source_state *state,
                             const struct source_version *version, struct buf *bytes,
                             struct error *err)
{
    struct backend *backend = self;

    (void)state;
    if (version->number != CURRENT) {
        return read_serial(backend, version->number, bytes, err);
    }
    buf_add(bytes, buf_span(&backend->current));
    return ST_OK;
}

const struct source_driver source_http = {
    .open = http_open,
    .close = http_close,
    .states = http_states,
    .versions = http_versions,
    .read = http_read,
};
