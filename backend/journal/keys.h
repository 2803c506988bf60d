/* The keys that a process holds for one store: all that its key file has had since it was loaded.
 * Safe from any thread. Functions that say so take NULL, which stands for no key file. */
#pragma once

#include "backend/journal/key_file.h"
#include "base/random.h"

struct key {
    struct key_id id;
    struct cipher_key secret;
    char store_id[RANDOM_ID_SIZE]; /* Of the store that it is used for. */
    bool requires_mac;             /* Its line is AUTHENTICATION_ON. */
};

/* Wipes it. */
void key_release(struct key *key);

struct keys {
    char *path;
    bool exposed; /* The file's mode lets every user read it. */
    struct key_set *set;
};

/* Fails as key_file_load does. */
enum status keys_load(const char *path, struct keys **keys, struct error *err);
void keys_free(struct keys *keys);

/* Before any entry is read or written. Takes NULL. */
void keys_bind(struct keys *keys, const char *store_id);

/* An id that they lack is looked for in the file as it is now. Takes NULL. */
bool keys_find(const struct keys *keys, const struct key_id *id, struct key *key);

/* The key for new entries: the file's last when it was loaded, until keys_advance. */
struct key_id keys_current(const struct keys *keys);

/* Makes that key the current one if it is newer, or is now the file's last. False if they lack it.
 * Takes NULL. */
bool keys_advance(const struct keys *keys, const struct key_id *id);

/* Adds the ids of the keys that are older than the current one. */
void keys_add_older(const struct keys *keys, struct strings *ids);

/* As the file is now, except that AUTHENTICATION_ON never ends. Takes NULL. */
enum authentication keys_authentication(const struct keys *keys);
