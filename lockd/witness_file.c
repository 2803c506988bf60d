#include "lockd/witness_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"

static char *witness_path(const char *folder, const char *name)
{
    return mem_printf("%s/%s", folder, sha256_to_hex(sha256_of(span_of(name))).text);
}

/* `found` stays empty if the file is missing or damaged. */
static enum status read_witness(const char *folder, const char *path, struct witness_slot *found,
                                struct error *err)
{
    SCOPED(buf) content = {0};
    enum status status = file_read(path, sizeof(*found), &content, err);
    char *newline = status == ST_OK && content.len > 0 ? strchr(content.data, '\n') : NULL;
    SCOPED_FREE char *proper_path = newline == NULL ? NULL : witness_path(folder, newline + 1);

    if (newline != NULL && text_equals(path, proper_path)) {
        *newline = '\0';
        text_copy(found->text, sizeof(found->text), content.data);
        text_copy(found->name, sizeof(found->name), newline + 1);
    }
    return status == ST_ABSENT || status == ST_INVALID ? ST_OK : status;
}

static enum status write_witness(const char *folder, const char *name, const char *text,
                                 struct error *err)
{
    SCOPED_FREE char *path = witness_path(folder, name);
    SCOPED_FREE char *draft = mem_printf("%s.new", path);
    SCOPED_FREE char *content = mem_printf("%s\n%s", text, name);

    if (mkdir(folder, 0700) != 0 && errno != EEXIST) {
        return file_failure("make", folder, err);
    }
    SCOPED(descriptor) file = {open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
    if (file.fd < 0 || write(file.fd, content, strlen(content)) != (ssize_t)strlen(content) ||
        rename(draft, path) != 0) {
        return file_failure("write", path, err);
    }
    return ST_OK;
}

enum status witness_file_swap(const char *folder, struct witness_slot *slot, const char *new_text,
                              struct error *err)
{
    SCOPED_FREE char *path = witness_path(folder, slot->name);
    struct witness_slot found = {0};
    enum status status = read_witness(folder, path, &found, err);
    bool replaces = new_text != NULL && text_equals(found.text, slot->text);

    if (status == ST_OK && replaces) {
        status = write_witness(folder, slot->name, new_text, err);
    }
    if (status == ST_OK) {
        text_copy(slot->text, sizeof(slot->text), replaces ? new_text : found.text);
        slot->answered = true;
    }
    return status;
}

enum status witness_files_list(const char *folder, struct strings *names, struct error *err)
{
    struct dirent **files = NULL;
    int count = scandir(folder, &files, NULL, NULL);
    enum status status = count >= 0 || errno == ENOENT ? ST_OK : file_failure("list", folder, err);

    for (int i = 0; i < count; i++) {
        SCOPED_FREE char *path = mem_printf("%s/%s", folder, files[i]->d_name);
        struct witness_slot found = {0};

        if (status == ST_OK && strchr(files[i]->d_name, '.') == NULL) {
            status = read_witness(folder, path, &found, err);
        }
        if (found.name[0] != '\0') {
            strings_add(names, span_of(found.name));
        }
        free(files[i]);
    }
    free(files);
    return status;
}
