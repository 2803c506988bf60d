#include "migrate/file_set.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "migrate/saved.h"

/* The same for all files, so that a newer one carries on from an earlier import. */
#define FILES_ORIGIN "files"

enum {
    PIECE_BYTES = 256 * 1024
};

struct state_file {
    const char *path;
    struct sha256 digest;
    struct tfstate_summary summary;
    int64_t time_ms;
    struct body *kept; /* What cannot be read twice, as a pipe. */
};

struct file_set {
    const char *name;
    struct state_file *files; /* The current one is last. */
    size_t count;
};

static const char *label_of(const struct state_file *file)
{
    return text_equals(file->path, "-") ? "standard input" : file->path;
}

static enum status read_stream(int fd, const char *label, struct content *content,
                               struct error *err)
{
    struct saved *saved = saved_new();
    SCOPED(buf) piece = {0};
    enum status status = ST_OK;

    do {
        buf_truncate(&piece, 0);
        status = file_read_some(fd, label, PIECE_BYTES, &piece, err);
        if (status == ST_OK) {
            status = saved_add(saved, buf_span(&piece), err);
        }
    } while (status == ST_OK && piece.len == PIECE_BYTES);
    if (status == ST_OK) {
        status = saved_finish(saved, content, err);
    }
    saved_free(saved);
    return status;
}

static enum status read_file(const struct state_file *file, struct stat *info,
                             struct content *content, struct error *err)
{
    SCOPED(descriptor) in = {text_equals(file->path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                          : open(file->path, O_RDONLY | O_CLOEXEC)};

    if (in.fd < 0 || fstat(in.fd, info) != 0) {
        return file_failure("read", label_of(file), err);
    }
    if (S_ISDIR(info->st_mode)) {
        return error_refuse(err, CAUSE_NOT_A_STATE,
                            "it is a folder; `tfledger migrate` takes those");
    }
    return read_stream(in.fd, label_of(file), content, err);
}

static enum status survey(struct state_file *file, struct error *err)
{
    SCOPED(content) content = {0};
    struct stat info;
    enum status status = read_file(file, &info, &content, err);

    if (status != ST_OK) {
        return status == ST_REFUSED ? error_wrap(err, status, "%s", label_of(file)) : status;
    }
    file->digest = content.body->digest;
    file->summary = content.summary;
    if (S_ISREG(info.st_mode)) {
        file->time_ms = (int64_t)info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1000000;
    }
    if (!S_ISREG(info.st_mode) || text_equals(file->path, "-")) {
        file->kept = body_share(content.body);
    }
    return ST_OK;
}

static enum status reload(const struct state_file *file, struct content *content, struct error *err)
{
    struct stat info;

    if (file->kept != NULL) {
        *content = (struct content){body_share(file->kept), file->summary};
        return ST_OK;
    }
    if (read_file(file, &info, content, err) != ST_OK ||
        !sha256_equals(content->body->digest, file->digest)) {
        return error_set(err, ST_FAILED, "%s changed while it was being imported; try again",
                         file->path);
    }
    return ST_OK;
}

static enum status check_rival(const struct state_file *top, const struct state_file *rival,
                               struct error *err)
{
    SCOPED(content) first = {0};
    SCOPED(content) second = {0};

    if (!text_equals(top->summary.lineage, rival->summary.lineage)) {
        return error_refuse(
            err, CAUSE_LINEAGE_MISMATCH,
            "%s has the lineage \"%.80s\" and %s has \"%.80s\", so they are different stacks' "
            "states and their serials do not compare. Import each lineage under its own name",
            label_of(top), top->summary.lineage, label_of(rival), rival->summary.lineage);
    }
    if (rival == top || rival->summary.serial < top->summary.serial) {
        return ST_OK;
    }
    if (reload(top, &first, err) != ST_OK || reload(rival, &second, err) != ST_OK) {
        return ST_FAILED;
    }
    if (!saved_same(&first, &second)) {
        return error_refuse(err, CAUSE_STALE_SERIAL,
                            "%s and %s both have the highest serial, %" PRId64
                            ", but differ, so two runs started from the same state. Compare them, "
                            "and leave out the one that is not current",
                            label_of(top), label_of(rival), top->summary.serial);
    }
    return ST_OK;
}

/* By serial. Digests settle ties, so that the order of the arguments never matters. */
static int by_serial(const void *a, const void *b)
{
    const struct state_file *first = a;
    const struct state_file *second = b;

    if (first->summary.serial != second->summary.serial) {
        return first->summary.serial < second->summary.serial ? -1 : 1;
    }
    return memcmp(first->digest.bytes, second->digest.bytes, SHA256_SIZE);
}

static void close_set(void *self)
{
    struct file_set *set = self;

    for (size_t i = 0; i < set->count; i++) {
        body_free(set->files[i].kept);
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

static enum status list_versions(void *self, struct source_visit *visit,
                                 struct source_versions *versions, struct error *err)
{
    const struct file_set *set = self;

    (void)err;
    visit->own = versions;
    for (size_t i = 0; i < set->count; i++) {
        const struct state_file *file = &set->files[i];

        *source_versions_add(versions) = (struct source_version){
            .id = mem_printf("sha256:%s", sha256_to_hex(file->digest).text),
            .label = mem_strdup(label_of(file)),
            .time_ms = file->time_ms,
            .serial = file->summary.serial,
        };
    }
    return ST_OK;
}

static enum status read_version(void *self, struct source_visit *visit,
                                const struct source_version *version, source_sink *sink,
                                void *sink_self, struct error *err)
{
    const struct file_set *set = self;
    const struct source_versions *versions = visit->own;
    SCOPED(content) content = {0};
    enum status status = reload(&set->files[version - versions->items], &content, err);

    if (status != ST_OK) {
        return status;
    }
    SCOPED_FREE char *piece = mem_alloc(PIECE_BYTES);
    struct body_reader *reader = body_reader_new(content.body);
    for (size_t len = PIECE_BYTES; status == ST_OK && len == PIECE_BYTES;) {
        len = body_reader_read(reader, piece, PIECE_BYTES);
        status = sink(sink_self, (struct span){piece, len}, err);
    }
    body_reader_free(reader);
    return status;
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
        set->files[i].path = paths[i];
        if (survey(&set->files[i], err) != ST_OK) {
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
        status = check_rival(&set->files[count - 1], &set->files[i], err);
    }
    return status;
}

void file_set_describe(const struct source *source, struct buf *out)
{
    const struct file_set *set = source->self;
    const struct state_file *top = &set->files[set->count - 1];

    buf_printf(out, "serial %" PRId64 " of lineage \"%.80s\", from %s", top->summary.serial,
               top->summary.lineage, label_of(top));
}
