/* The key file. docs/encryption.md gives its form. No message shows a part of a line, and keys are
 * wiped from memory when they are freed. */
#pragma once

#include "backend/journal/cipher.h"
#include "base/error.h"

enum {
    KEY_ID_BYTES = 8
};

/* Not secret. It is derived from the key, so a wrong key cannot pass for the right one. */
struct key_id {
    char text[2 * KEY_ID_BYTES + 1];
};

/* False unless `text` is an id, in either letter case. */
bool key_id_parse(struct span text, struct key_id *id);

struct key {
    struct key_id id;
    struct cipher_key secret;
};

void key_release(struct key *key);

/* One key or more, oldest first. Never changed once made, so threads may share it. */
struct keys {
    struct key *items;
    size_t count;
    char *path;   /* NULL unless they were loaded from a file. */
    bool exposed; /* That file's mode lets every user read it. */
};

/* These two fail with ST_INVALID, and name the line. */
enum status keys_parse(struct span text, struct keys **keys, struct error *err);
enum status keys_load(const char *path, struct keys **keys, struct error *err);
void keys_free(struct keys *keys);

/* The key for new entries. */
const struct key *keys_newest(const struct keys *keys);

/* `keys` may be NULL. An id that they lack is looked for in their file as it is now, so that a node
 * can read what another has written under a key that was added since its start. */
bool keys_find(const struct keys *keys, const struct key_id *id, struct key *key);

/* Adds a new key to the end of the file, or makes the file, durably and with mode 0600. A file that
 * it cannot read as a key file is left alone. `count` becomes the number of its keys. */
enum status keys_add_new(const char *path, int64_t time_ms, struct key_id *id, size_t *count,
                         struct error *err);
