/* The key file. docs/reference/encryption.md gives its form. No message shows a part of a line, and
 * keys are wiped from memory when they are released. */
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

/* Whether every entry of the store must have a MAC. The key file decides that, by a word after a
 * key, since whatever is in the store can be changed by those whom the MAC is to stop. */
enum authentication {
    AUTHENTICATION_OFF,
    AUTHENTICATION_PENDING, /* `rekey --authenticate` has yet to give each entry its MAC. */
    AUTHENTICATION_ON,
};

/* As the key file and encryption.json spell it. NULL stands for AUTHENTICATION_OFF. */
const char *authentication_word(enum authentication authentication);
enum authentication authentication_named(struct span word);

struct key_line {
    struct key_id id;
    struct cipher_key secret;
    enum authentication authentication;
};

struct key_file {
    struct key_line *lines; /* Oldest first. */
    size_t count;
    enum authentication authentication; /* Pending if any line is; else on if any line is. */
};

void key_file_release(struct key_file *file);

/* These two give one key or more, or fail with ST_INVALID and name the line. */
enum status key_file_parse(struct span text, struct key_file *file, struct error *err);
enum status key_file_load(const char *path, struct key_file *file, struct error *err);

/* NULL if there is none. */
const struct key_line *key_file_find(const struct key_file *file, const struct key_id *id);

/* Adds a new key to the end of the file, or makes the file, durably and with mode 0600. A file that
 * it cannot read as a key file is left alone. A first key is AUTHENTICATION_ON, and a further one
 * is as its file. `count` becomes the number of its keys. */
enum status key_file_add_new(const char *path, int64_t time_ms, struct key_id *id, size_t *count,
                             struct error *err);

/* Gives every key of the file that word, in the same way. */
enum status key_file_set_authentication(const char *path, enum authentication authentication,
                                        struct error *err);
