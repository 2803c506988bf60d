#include "backend/journal/key_setup.h"

#include "backend/journal/encryption.h"
#include "backend/journal/iterator.h"
#include "backend/journal/marker.h"
#include "backend/journal/walk.h"
#include "base/text.h"

/* Looks for an entry which shows that the store has been used with a key that requires MACs. */
struct mac_search {
    struct journals *journals;
    const struct keys *keys;
    bool heads_only;
    bool has_entries;
    bool found;
};

static bool shows_authentication(const struct mac_search *search, const struct entry *entry)
{
    SCOPED(key) key = {0};

    if (keys_find(search->keys, &entry->mac.key_id, &key) && key.requires_mac) {
        return true;
    }
    /* An old copy of the store has no MACs, but its bodies show that the file is not new to it. */
    return !search->heads_only && keys_find(search->keys, &entry->secrets.key_id, &key) &&
           key.requires_mac;
}

/* ST_EXISTS: it has one. */
static enum status search_journal(void *self, const char *journal, const struct entry *head,
                                  struct error *err)
{
    struct mac_search *search = self;
    SCOPED(journal_iterator) entries = journal_backwards(
        search->journals, journal, search->heads_only ? 0 : head->number - 1, 1, err);

    search->has_entries = search->has_entries || head->number > 0;
    for (const struct entry *entry = head; entry != NULL; entry = journal_next(&entries)) {
        if (shows_authentication(search, entry)) {
            return ST_EXISTS;
        }
    }
    return entries.status;
}

static enum status search_store(struct store *store, const struct clock *clock, int64_t wait_ms,
                                struct mac_search *search, struct error *err)
{
    search->journals = journals_new(store, clock, wait_ms);
    journals_use_keys(search->journals, search->keys);
    enum status status = journals_walk(search->journals, search_journal, search, err);
    journals_free(search->journals);
    search->found = status == ST_EXISTS;
    return search->found ? ST_OK : status;
}

static enum status check_plain_store(struct store *store, const struct clock *clock,
                                     struct error *err)
{
    struct marker marker;
    enum status status = marker_open(store, MARKER_READ, clock, &marker, err);

    if (status == ST_OK && marker.authenticated) {
        return error_refuse(err, CAUSE_KEY_MISSING,
                            "%s is encrypted, and no key file was given. Start with --key-file",
                            store_location(store));
    }
    return status;
}

/* Refuses what would show every entry as forged. The MACs are checked whatever this concludes. */
static enum status check_has_macs(struct store *store, const struct keys *keys,
                                  const struct clock *clock, struct error *err)
{
    struct mac_search search = {.keys = keys, .heads_only = true};
    struct encryption_note note;
    enum status status = encryption_read(store, keys, &note, err);

    if (status == ST_OK && (note.authentication == AUTHENTICATION_PENDING ||
                            keys_authentication(keys) == AUTHENTICATION_PENDING)) {
        return error_refuse(err, CAUSE_KEY_MISSING,
                            "`tfledger rekey --authenticate` has not finished on %s. Run it again",
                            store_location(store));
    }
    if (status == ST_OK && note.authentication == AUTHENTICATION_OFF) {
        status = search_store(store, clock, 0, &search, err);
    }
    if (status == ST_OK && search.has_entries && !search.found) {
        return error_refuse(err, CAUSE_KEY_MISSING,
                            "the key file requires authenticated records, and those in %s are not. "
                            "If this file is new to the store, run `tfledger rekey --authenticate` "
                            "once. If it is not, somebody has replaced the store's content: "
                            "restore it from a backup",
                            store_location(store));
    }
    return status;
}

/* The format comes first, so that no release that writes no MAC starts afterwards. */
static enum status announce(struct store *store, const struct keys *keys,
                            enum authentication authentication, struct error *err)
{
    enum status status = authentication == AUTHENTICATION_OFF
                             ? ST_OK
                             : marker_raise_format(store, MARKER_FORMAT_AUTHENTICATED, err);

    return status == ST_OK ? encryption_announce(store, keys, authentication, err) : status;
}

enum status key_setup_start(struct store *store, const struct keys *keys, const struct clock *clock,
                            struct error *err)
{
    enum authentication authentication = keys_authentication(keys);
    struct encryption_note note;
    enum status status = encryption_check_key_file(store, keys, &note, err);

    if (status != ST_OK || keys == NULL) {
        return status == ST_OK ? check_plain_store(store, clock, err) : status;
    }
    if (authentication != AUTHENTICATION_OFF) {
        status = check_has_macs(store, keys, clock, err);
    }
    return status == ST_OK ? announce(store, keys, authentication, err) : status;
}

void rekey_result_release(struct rekey_result *result)
{
    strings_release(&result->unneeded);
}

/* A file from `key new` requires MACs, and may be meant for a store that has none yet. Then the
 * file itself has to say that they are pending: a rerun could not trust the store to. Keys never
 * stop requiring MACs, so the changed file is loaded into `pending`. */
static enum status admit_new_key_file(const struct rekey_request *request, struct store *store,
                                      struct keys **pending, struct error *err)
{
    const struct keys *keys = request->keys;
    struct encryption_note note;
    struct mac_search search = {.keys = keys};
    enum status status = encryption_read(store, keys, &note, err);

    if (status == ST_OK && keys_authentication(keys) == AUTHENTICATION_ON) {
        status = search_store(request->store, request->clock, request->wait_ms, &search, err);
    }
    if (status != ST_OK || !search.has_entries || search.found) {
        return status;
    }
    status = key_file_set_authentication(keys->path, AUTHENTICATION_PENDING, err);
    return status == ST_OK ? keys_load(keys->path, pending, err) : status;
}

static enum status finish_authentication(struct store *store, const struct keys *keys,
                                         struct error *err)
{
    enum status status = keys_authentication(keys) == AUTHENTICATION_ON
                             ? ST_OK
                             : key_file_set_authentication(keys->path, AUTHENTICATION_ON, err);

    return status == ST_OK ? announce(store, keys, AUTHENTICATION_ON, err) : status;
}

/* If the note was put back meanwhile, a node may have gone on with an old key. */
static enum status check_still_current(struct store *store, const struct keys *keys,
                                       const struct key_id *target, struct error *err)
{
    struct encryption_note note;
    enum status status = encryption_read(store, keys, &note, err);

    if (status == ST_OK && !text_equals(note.key.text, target->text)) {
        return error_set(err, ST_FAILED, ENCRYPTION_NOTE_KEY " no longer names key %s",
                         target->text);
    }
    return status;
}

static enum status rekey_with(const struct rekey_request *request, struct journals *journals,
                              const struct keys *keys, struct rekey_result *result,
                              struct error *err)
{
    struct store *store = journals_store(journals);
    struct backoff backoff = journals_backoff(journals);
    enum status status = ST_OK;

    do {
        status = request->authenticate ? announce(store, keys, AUTHENTICATION_PENDING, err)
                                       : key_setup_start(store, keys, request->clock, err);
    } while ((status == ST_UNAVAILABLE || status == ST_UNSURE) && backoff_pause(&backoff));
    if (status == ST_OK) {
        result->key = keys_current(keys);
        clock_sleep_ms(request->clock, ENCRYPTION_TRUSTED_MS + request->drain_ms);
        status = journals_check_key(journals, err);
    }
    if (status == ST_OK) {
        status =
            rekey_store(journals, request->authenticate, &request->watcher, &result->tally, err);
    }
    if (status == ST_OK) {
        status = check_still_current(store, keys, &result->key, err);
    }
    if (status == ST_OK && request->authenticate) {
        status = finish_authentication(store, keys, err);
    }
    if (status == ST_OK && result->tally.failed == 0) {
        keys_add_older(keys, &result->unneeded);
    }
    result->authenticated = keys_authentication(keys) == AUTHENTICATION_ON;
    return status;
}

enum status key_setup_rekey(const struct rekey_request *request, struct rekey_result *result,
                            struct error *err)
{
    struct journals *journals = journals_new(request->store, request->clock, request->wait_ms);
    struct store *store = journals_store(journals);
    struct keys *pending = NULL;
    struct marker marker;
    enum status status = marker_open(store, MARKER_READ, request->clock, &marker, err);

    if (status == ST_OK) {
        keys_bind(request->keys, marker.store_id);
        status = request->authenticate ? admit_new_key_file(request, store, &pending, err) : ST_OK;
    }
    if (status == ST_OK) {
        struct keys *keys = pending != NULL ? pending : request->keys;

        keys_bind(keys, marker.store_id);
        journals_use_keys(journals, keys);
        status = rekey_with(request, journals, keys, result, err);
    }
    journals_free(journals);
    keys_free(pending);
    return status;
}
