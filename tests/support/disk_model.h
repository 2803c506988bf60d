/* What a power cut would leave of a folder tree, by POSIX's promises alone: a file has the content
 * of its last fsync, and a folder the names of its own. The test reports each fsync. One thread. */
#pragma once

#include <stdint.h>

/* `top` is an empty folder, and is itself taken to be durable. */
struct disk_model *disk_model_new(const char *top);
void disk_model_free(struct disk_model *model);

/* What lies outside the tree is ignored. */
void disk_model_sync(struct disk_model *model, int fd);
void disk_model_sync_all(struct disk_model *model);

/* Builds what survives in the empty folder `to`. A disk may also write what it was not asked to:
 * each set bit of `lucky` lets one folder keep the names that it has now. A file that was never
 * synced keeps half of its content. */
void disk_model_cut(struct disk_model *model, uint64_t lucky, const char *to);
