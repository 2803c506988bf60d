#include "migrate/file_set.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "migrate/disk.h"
#include "migrate/state_file.h"

/* The same for all files, so that a newer one carries on from an earlier import. */
#define FILES_ORIGIN "files"

struct given_file {
    const char *label;
    struct content content;
    int64_t time_ms;
};

struct file_set {
    const char *name;
    struct given_file *files; /* The current one is last. */
    size_t count;
};

static enum status load_file(const char *path, struct given_file *file, struct error *err)
{
    bool is_input = text_equals(path, "-");
    SCOPED(descriptor) in = {is_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                      : open(path, O_RDONLY | O_CLOEXEC)};
    SCOPED(buf) bytes = {0};
    struct stat info;

    file->label = is_input ? "standard input" : path;
    if (in.fd < 0 || fstat(in.fd, &info) != 0) {
        return file_failure("read", file->label, err);
    }
    if (S_ISDIR(info.st_mode)) {
        return error_refuse(err, CAUSE_NOT_A_STATE,
                            "%s: it is a folder; `tfledger migrate` takes those", file->label);
    }
    if (S_ISREG(info.st_mode)) {
        file->time_ms = (int64_t)info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1000000;
    }
    if (file_read_some(in.fd, file->label, MIGRATE_VERSION_MAX_BYTES + 1, &bytes, err) != ST_OK) {
        return ST_FAILED;
    }
    if (bytes.len > MIGRATE_VERSION_MAX_BYTES) {
        return error_refuse(err, CAUSE_TOO_LARGE, "%s is over %s; check that it is the right file",
                            file->label, units_size(MIGRATE_VERSION_MAX_BYTES).text);
    }
    return state_file_parse(&bytes, &file->content, err) == ST_OK
               ? ST_OK
               : error_wrap(err, ST_REFUSED, "%s", file->label);
}

/* Fails unless `other` is an older version of the same state as `top`, or equal to it. */
static enum status check_not_after(const struct given_file *top, const struct given_file *other,
                                   struct error *err)
{
    const struct tfstate_summary *newest = &top->content.summary;

    if (!text_equals(newest->lineage, other->content.summary.lineage)) {
        return error_refuse(
            err, CAUSE_LINEAGE_MISMATCH,
            "%s has the lineage \"%.80s\" and %s has \"%.80s\", so they are different stacks' "
            "states and their serials do not compare. Import each lineage under its own name",
            top->label, newest->lineage, other->label, other->content.summary.lineage);
    }
    if (other->content.summary.serial == newest->serial &&
        !state_file_same(&top->content, &other->content)) {
        return error_refuse(err, CAUSE_STALE_SERIAL,
                            "%s and %s both have the highest serial, %" PRId64
                            ", but differ, so two runs started from the same state. Compare them, "
                            "and leave out the one that is not current",
                            top->label, other->label, newest->serial);
    }
    return ST_OK;
}

/* Digests break ties, so that the order of the arguments never matters. */
static int by_serial(const void *a, const void *b)
{
    const struct content *first = &((const struct given_file *)a)->content;
    const struct content *second = &((const struct given_file *)b)->content;

    if (first->summary.serial != second->summary.serial) {
        return first->summary.serial < second->summary.serial ? -1 : 1;
    }
    return memcmp(first->body->digest.bytes, second->body->digest.bytes, SHA256_SIZE);
}

static void close_set(void *self)
{
    struct file_set *set = self;

    for (size_t i = 0; i < set->count; i++) {
        content_release(&set->files[i].content);
    }
    free(set->files);
    free(set);
}

static enum status list_states(void *self, struct source_states *states, struct error *err)
{
    const struct file_set *set = self;

    (void)err;
    *source_states_add(states) =
        (struct source_state){.origin = mem_strdup(FILES_ORIGIN), .name = mem_strdup(set->name)};
    return ST_OK;
}

static enum status list_versions(void *self, const struct source_state *state,
                                 struct source_versions *versions, struct error *err)
{
    const struct file_set *set = self;

    (void)state;
    (void)err;
    for (const struct given_file *file = set->files; file < set->files + set->count; file++) {
        *source_versions_add(versions) = (struct source_version){
            .id = mem_printf("sha256:%s", sha256_to_hex(file->content.body->digest).text),
            .label = mem_strdup(file->label),
            .time_ms = file->time_ms,
            .number = file - set->files,
        };
    }
    return ST_OK;
}

static enum status read_version(void *self, const struct source_state *state,
                                const struct source_version *version, struct buf *bytes,
                                struct error *err)
{
    const struct file_set *set = self;

    (void)state;
    (void)err;
    body_add_to(set->files[version->number].content.body, bytes);
    return ST_OK;
}

enum status file_set_open(struct source *source, const char *name, char *const *paths, size_t count,
                          struct strings *problems, struct error *err)
{
    static const struct source_driver driver = {
        .close = close_set, .states = list_states, .versions = list_versions, .read = read_version};
    struct file_set *set = mem_alloc(sizeof(*set));
    enum status status = ST_OK;

    *set = (struct file_set){name, mem_alloc(count * sizeof(*set->files)), count};
    *source = (struct source){&driver, set};
    for (size_t i = 0; i < count; i++) {
        if (load_file(paths[i], &set->files[i], err) != ST_OK) {
            strings_add(problems, span_of(err->message));
        }
    }
    if (problems->count > 0 && count == 1) {
        strings_release(problems);
        return ST_REFUSED;
    }
    if (problems->count > 0) {
        return error_refuse(err, CAUSE_NOT_A_STATE,
                            "nothing was imported, since a file that cannot be read may be the "
                            "newest. Mend it, or leave it out");
    }
    qsort(set->files, count, sizeof(*set->files), by_serial);
    for (size_t i = 0; i < count && status == ST_OK; i++) {
        status = check_not_after(&set->files[count - 1], &set->files[i], err);
    }
    return status;
}

void file_set_describe(const struct source *source, struct buf *out)
{
    const struct file_set *set = source->self;
    const struct given_file *top = &set->files[set->count - 1];

    buf_printf(out, "serial %" PRId64 " of lineage \"%.80s\", from %s", top->content.summary.serial,
               top->content.summary.lineage, top->label);
}
