#include "backend/journal/keys.h"

#include <openssl/crypto.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

struct key_set {
    pthread_mutex_t mutex;
    struct key_file known; /* In the order in which they were first seen. */
    size_t current;
    struct key_id last; /* In the file, as it was last read. */
    struct stat loaded; /* Of the file, before it was last read. */
    char store_id[RANDOM_ID_SIZE];
};

void key_release(struct key *key)
{
    OPENSSL_cleanse(key, sizeof(*key));
}

enum status keys_load(const char *path, struct keys **keys, struct error *err)
{
    struct key_file file = {0};
    struct stat info = {0};

    stat(path, &info);
    if (key_file_load(path, &file, err) != ST_OK) {
        return ST_INVALID;
    }
    struct key_set *set = mem_alloc(sizeof(*set));

    *set = (struct key_set){.known = file, .current = file.count - 1, .loaded = info};
    set->last = file.lines[set->current].id;
    pthread_mutex_init(&set->mutex, NULL);
    *keys = mem_alloc(sizeof(**keys));
    **keys = (struct keys){mem_strdup(path), (info.st_mode & S_IROTH) != 0, set};
    return ST_OK;
}

void keys_free(struct keys *keys)
{
    if (keys != NULL) {
        key_file_release(&keys->set->known);
        pthread_mutex_destroy(&keys->set->mutex);
        free(keys->set);
        free(keys->path);
        free(keys);
    }
}

void keys_bind(struct keys *keys, const char *store_id)
{
    if (keys != NULL) {
        text_copy(keys->set->store_id, sizeof(keys->set->store_id), store_id);
    }
}

static bool is_same_content(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* Called with the mutex. A file that is gone or broken changes nothing, and a pipe can be read only
 * once. */
static void reload_if_changed(const struct keys *keys)
{
    struct key_set *set = keys->set;
    SCOPED(key_file) file = {0};
    SCOPED(key_file) old = {0};
    struct error ignored; /* The caller names the key that is missing. */
    struct stat info;

    if (stat(keys->path, &info) != 0 || !S_ISREG(info.st_mode) ||
        is_same_content(&info, &set->loaded) ||
        key_file_load(keys->path, &file, &ignored) != ST_OK) {
        return;
    }
    old = set->known;
    set->loaded = info;
    set->last = file.lines[file.count - 1].id;
    set->known.lines = mem_resize(NULL, old.count + file.count, sizeof(*old.lines));
    memcpy(set->known.lines, old.lines, old.count * sizeof(*old.lines));
    for (size_t i = 0; i < file.count; i++) {
        if (key_file_find(&old, &file.lines[i].id) == NULL) {
            set->known.lines[set->known.count++] = file.lines[i];
        }
    }
    if (old.authentication != AUTHENTICATION_ON) {
        set->known.authentication = file.authentication;
    }
}

/* Called with the mutex. */
static const struct key_line *find_line(const struct keys *keys, const struct key_id *id)
{
    if (key_file_find(&keys->set->known, id) == NULL) {
        reload_if_changed(keys);
    }
    return key_file_find(&keys->set->known, id);
}

bool keys_find(const struct keys *keys, const struct key_id *id, struct key *key)
{
    if (keys == NULL) {
        return false;
    }
    pthread_mutex_lock(&keys->set->mutex);
    const struct key_line *line = find_line(keys, id);
    if (line != NULL) {
        key->id = line->id;
        key->secret = line->secret;
        key->requires_mac = line->authentication == AUTHENTICATION_ON;
        memcpy(key->store_id, keys->set->store_id, sizeof(key->store_id));
    }
    pthread_mutex_unlock(&keys->set->mutex);
    return line != NULL;
}

struct key_id keys_current(const struct keys *keys)
{
    pthread_mutex_lock(&keys->set->mutex);
    struct key_id id = keys->set->known.lines[keys->set->current].id;
    pthread_mutex_unlock(&keys->set->mutex);
    return id;
}

bool keys_advance(const struct keys *keys, const struct key_id *id)
{
    if (keys == NULL) {
        return false;
    }
    struct key_set *set = keys->set;

    pthread_mutex_lock(&set->mutex);
    if (!text_equals(id->text, set->known.lines[set->current].id.text)) {
        reload_if_changed(keys);
    }
    const struct key_line *line = key_file_find(&set->known, id);
    if (line != NULL &&
        (line > &set->known.lines[set->current] || text_equals(id->text, set->last.text))) {
        set->current = (size_t)(line - set->known.lines);
    }
    pthread_mutex_unlock(&set->mutex);
    return line != NULL;
}

void keys_add_older(const struct keys *keys, struct strings *ids)
{
    pthread_mutex_lock(&keys->set->mutex);
    for (size_t i = 0; i < keys->set->current; i++) {
        strings_add(ids, span_of(keys->set->known.lines[i].id.text));
    }
    pthread_mutex_unlock(&keys->set->mutex);
}

enum authentication keys_authentication(const struct keys *keys)
{
    if (keys == NULL) {
        return AUTHENTICATION_OFF;
    }
    pthread_mutex_lock(&keys->set->mutex);
    if (keys->set->known.authentication != AUTHENTICATION_ON) {
        reload_if_changed(keys);
    }
    enum authentication authentication = keys->set->known.authentication;
    pthread_mutex_unlock(&keys->set->mutex);
    return authentication;
}
