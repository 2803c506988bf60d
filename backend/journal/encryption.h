/* The note in a store that encryption is on, which names the key that was last taken into use. It
 * keeps a node with no key from writing plaintext, and one with a stray key from splitting the
 * store between two key files. */
#pragma once

#include "backend/journal/keys.h"
#include "backend/store/store.h"

#define ENCRYPTION_NOTE_KEY "encryption.json"

/* Whether a node with `keys`, which may be NULL, is fit to write to the store. Writes nothing.
 * ST_REFUSED: CAUSE_KEY_MISSING, and the message names the key. */
enum status encryption_check(struct store *store, const struct keys *keys, struct error *err);

/* The same; then, with keys, notes that the newest is in use. Safe to repeat after any failure. */
enum status encryption_start(struct store *store, const struct keys *keys, struct error *err);
