/* encryption.json, which names the store's current key. It keeps a node with no key from writing
 * plaintext, and one with an old or stray key file from writing what others cannot read. Anybody
 * who can write to the store can change it, so it can only ever make a node stricter. */
#pragma once

#include "backend/journal/keys.h"
#include "backend/store/store.h"

#define ENCRYPTION_NOTE_KEY "encryption.json"

enum {
    /* A node relies this long on what it has read there, and `rekey` waits that out. */
    ENCRYPTION_TRUSTED_MS = 2000,
    /* The least time that `rekey` then leaves for the writes that have begun. */
    ENCRYPTION_DRAIN_MIN_MS = 2000,
};

struct encryption_note {
    struct key_id key; /* Empty if the store has no note. */
    enum authentication authentication;
    char tag[STORE_TAG_SIZE];
};

/* Reads the note, and makes its key the current one of `keys`, which may be NULL.
 * ST_REFUSED: CAUSE_KEY_MISSING, and the message names the key. */
enum status encryption_read(struct store *store, const struct keys *keys,
                            struct encryption_note *note, struct error *err);

/* As encryption_read, and also refuses a key file from before the store was authenticated. */
enum status encryption_check_key_file(struct store *store, const struct keys *keys,
                                      struct encryption_note *note, struct error *err);

/* Whether a node with `keys` is fit to write to the store. As encryption_check_key_file, and also
 * refuses a node whose current key is not the store's. */
enum status encryption_check(struct store *store, const struct keys *keys, struct error *err);

/* Ends well only once the note names the current key of `keys`, and has got at least as far as
 * `authentication`. Safe to repeat after any failure. */
enum status encryption_announce(struct store *store, const struct keys *keys,
                                enum authentication authentication, struct error *err);
