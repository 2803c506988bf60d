#include "tests/support/disk_model.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum {
    NODES_MAX = 64
};

struct names {
    struct strings names;
    size_t nodes[NODES_MAX];
};

struct disk_node {
    int fd; /* Held open, so that its inode's number is not used again. */
    struct stat info;
    bool synced;
    struct buf content;
    struct names durable;
    struct names live;
};

struct disk_model {
    struct disk_node nodes[NODES_MAX]; /* The first is the top. */
    size_t count;
};

static void require(bool done)
{
    assert(done);
}

static size_t find_node(const struct disk_model *model, const struct stat *info)
{
    size_t i = 0;

    while (i < model->count && (model->nodes[i].info.st_ino != info->st_ino ||
                                model->nodes[i].info.st_dev != info->st_dev)) {
        i++;
    }
    return i;
}

static size_t meet_node(struct disk_model *model, int folder, const char *name)
{
    struct stat info = {0};

    require(fstatat(folder, name, &info, 0) == 0);
    size_t i = find_node(model, &info);
    if (i == model->count) {
        require(model->count++ < NODES_MAX);
        model->nodes[i] = (struct disk_node){.fd = openat(folder, name, O_RDONLY), .info = info};
    }
    return i;
}

static void read_names(struct disk_model *model, int folder, struct names *names)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);

    require(count >= 0 && count < NODES_MAX);
    strings_release(&names->names);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) {
            names->nodes[names->names.count] = meet_node(model, folder, name);
            strings_add(&names->names, span_of(name));
        }
        free(entries[i]);
    }
    free((void *)entries);
}

/* The loop also reaches the nodes that it meets on its way. */
static void look_around(struct disk_model *model)
{
    for (size_t i = 0; i < model->count; i++) {
        if (S_ISDIR(model->nodes[i].info.st_mode)) {
            read_names(model, model->nodes[i].fd, &model->nodes[i].live);
        }
    }
}

static void read_content(struct disk_node *node)
{
    struct error err;

    buf_truncate(&node->content, 0);
    require(lseek(node->fd, 0, SEEK_SET) == 0);
    require(file_read_some(node->fd, "a file", 4096, &node->content, &err) == ST_OK);
    require(node->content.len < 4096);
}

static void sync_node(struct disk_model *model, struct disk_node *node)
{
    if (S_ISDIR(node->info.st_mode)) {
        read_names(model, node->fd, &node->durable);
    } else {
        read_content(node);
    }
    node->synced = true;
}

struct disk_model *disk_model_new(const char *top)
{
    struct disk_model *model = mem_alloc(sizeof(*model));

    meet_node(model, AT_FDCWD, top);
    return model;
}

void disk_model_free(struct disk_model *model)
{
    for (size_t i = 0; i < model->count; i++) {
        close(model->nodes[i].fd);
        buf_release(&model->nodes[i].content);
        strings_release(&model->nodes[i].durable.names);
        strings_release(&model->nodes[i].live.names);
    }
    free(model);
}

void disk_model_sync(struct disk_model *model, int fd)
{
    struct stat info = {0};

    require(fstat(fd, &info) == 0);
    look_around(model);
    size_t i = find_node(model, &info);
    if (i < model->count) {
        sync_node(model, &model->nodes[i]);
    }
}

void disk_model_sync_all(struct disk_model *model)
{
    for (size_t i = 0; i < model->count; i++) {
        sync_node(model, &model->nodes[i]);
    }
}

static void build_file(struct disk_node *node, const char *path)
{
    SCOPED(descriptor) file = {open(path, O_WRONLY | O_CREAT | O_EXCL, 0600)};

    if (!node->synced) {
        read_content(node);
        buf_truncate(&node->content, node->content.len / 2);
    }
    require(write(file.fd, buf_text(&node->content), node->content.len) ==
            (ssize_t)node->content.len);
}

/* NOLINTNEXTLINE(misc-no-recursion): the tree has at most NODES_MAX nodes. */
static void build_folder(struct disk_model *model, size_t index, uint64_t lucky, const char *to)
{
    const struct disk_node *folder = &model->nodes[index];
    const struct names *kept = (lucky >> index & 1) != 0 ? &folder->live : &folder->durable;

    for (size_t i = 0; i < kept->names.count; i++) {
        SCOPED_FREE char *path = mem_printf("%s/%s", to, kept->names.items[i]);
        struct disk_node *child = &model->nodes[kept->nodes[i]];

        if (S_ISDIR(child->info.st_mode)) {
            require(mkdir(path, 0700) == 0);
            build_folder(model, kept->nodes[i], lucky, path);
        } else {
            build_file(child, path);
        }
    }
}

void disk_model_cut(struct disk_model *model, uint64_t lucky, const char *to)
{
    look_around(model);
    build_folder(model, 0, lucky, to);
}
