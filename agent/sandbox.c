#include "agent/sandbox.h"

#include <string.h>

#include "agent/folder.h"
#include "agent/process.h"

#define INSIDE "/tfledger"

/* Programs, their libraries, and what names and certificates need. Not all of /usr, /etc or
 * /etc/ssl, which can hold settings and keys. */
static const char *const system_paths[] = {
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/local/lib",
    "/usr/local/libexec",
    "/usr/local/share",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/group",
    "/etc/nsswitch.conf",
    "/etc/hosts",
    "/etc/resolv.conf",
    "/etc/gai.conf",
    "/etc/services",
    "/etc/protocols",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/ca-trust/extracted",
    "/etc/crypto-policies",
};

static bool lies_in(const char *path, const char *folder)
{
    size_t len = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

    return strncmp(path, folder, len) == 0 && (path[len] == '/' || path[len] == '\0');
}

static enum status check_hidden(const char *real, const struct strings *hidden, struct error *err)
{
    for (size_t i = 0; i < hidden->count; i++) {
        SCOPED_FREE char *secret = realpath(hidden->items[i], NULL);

        if (secret != NULL && lies_in(secret, real)) {
            return error_set(err, ST_INVALID,
                             "runs could read %s, since they see %s; move it, or show them less",
                             secret, real);
        }
        if (secret != NULL && lies_in(real, secret)) {
            return error_set(
                err, ST_INVALID,
                "runs could read %s, which is inside %s; keep what they need elsewhere", real,
                secret);
        }
    }
    return ST_OK;
}

/* A path that is not there adds nothing, and is ST_ABSENT. */
static enum status add_mount(struct sandbox *sandbox, const char *path, const char *inside,
                             const struct agent_options *options, struct error *err)
{
    SCOPED_FREE char *real = realpath(path, NULL);

    if (real == NULL) {
        return error_set(err, ST_ABSENT, "%s does not exist, or is out of reach", path);
    }
    strings_add(&sandbox->mounts, span_of(real));
    strings_add(&sandbox->mounts, span_of(inside));
    return sandbox->bwrap == NULL ? ST_OK : check_hidden(real, &options->hidden, err);
}

static enum status add_read_only(struct sandbox *sandbox, const char *path,
                                 const struct agent_options *options, struct error *err)
{
    static const char *const own[] = {INSIDE, "/proc", "/dev"};
    SCOPED_FREE char *real = realpath(path, NULL);

    if (path[0] != '/') {
        return error_set(err, ST_INVALID, "%s must be a full path", path);
    }
    for (size_t i = 0; real != NULL && i < COUNT_OF(own); i++) {
        if (lies_in(real, own[i]) || lies_in(path, own[i])) {
            return error_set(err, ST_INVALID, "the sandbox has a %s of its own; leave %s out",
                             own[i], path);
        }
    }
    return add_mount(sandbox, path, path, options, err);
}

enum status sandbox_init(struct sandbox *sandbox, const struct agent_options *options,
                         struct error *err)
{
    *sandbox =
        (struct sandbox){.bwrap = options->no_sandbox ? NULL : process_find_program("bwrap")};
    if (!options->no_sandbox && sandbox->bwrap == NULL) {
        return error_set(err, ST_INVALID,
                         "bwrap is not on PATH, and runs need it as their sandbox. Install the "
                         "package bubblewrap; or pass --no-sandbox, which lets every run read the "
                         "agent's token and the other runs");
    }
    for (size_t i = 0; i < COUNT_OF(system_paths); i++) {
        if (add_mount(sandbox, system_paths[i], system_paths[i], options, err) == ST_INVALID) {
            return ST_INVALID;
        }
    }
    for (size_t i = 0; i < options->read_only.count; i++) {
        if (add_read_only(sandbox, options->read_only.items[i], options, err) != ST_OK) {
            return error_wrap(err, ST_INVALID, "--read-only");
        }
    }
    if (options->mirror != NULL) {
        if (add_mount(sandbox, options->mirror, INSIDE "/mirror", options, err) != ST_OK) {
            return error_wrap(err, ST_INVALID, "provider_mirror");
        }
        sandbox->mirror = realpath(options->mirror, NULL);
    }
    return ST_OK;
}

void sandbox_release(struct sandbox *sandbox)
{
    free(sandbox->bwrap);
    free(sandbox->mirror);
    strings_release(&sandbox->mounts);
    *sandbox = (struct sandbox){0};
}

static void add_bind(struct strings *words, const char *how, const char *from, const char *to)
{
    strings_add(words, span_of(how));
    strings_add(words, span_of(from));
    strings_add(words, span_of(to));
}

/* Each part is a mount of its own, so a run cannot put a link in its place for the next step. */
static void add_part(struct strings *words, const char *how, const char *folder, const char *part)
{
    strings_add(words, span_of(how));
    strings_printf(words, "%s/%s", folder, part);
    strings_printf(words, INSIDE "/%s", part);
}

void sandbox_view_init(struct sandbox_view *view, const struct sandbox *sandbox,
                       const char *job_folder, const char *binary)
{
    struct strings *words = &view->wrapper;

    if (sandbox->bwrap == NULL) {
        *view = (struct sandbox_view){
            .folder = job_folder, .binary = mem_strdup(binary), .mirror = sandbox->mirror};
        return;
    }
    *view = (struct sandbox_view){
        .folder = INSIDE,
        .binary = mem_printf(INSIDE "/bin%s", strrchr(binary, '/')),
        .mirror = sandbox->mirror == NULL ? NULL : INSIDE "/mirror",
    };
    strings_add(words, span_of(sandbox->bwrap));
    strings_split(words, "--unshare-all --share-net --new-session --die-with-parent", " ");
    strings_split(words, "--cap-drop ALL --proc /proc --dev /dev --tmpfs /tmp", " ");
    for (size_t i = 0; i < sandbox->mounts.count; i += 2) {
        add_bind(words, "--ro-bind-try", sandbox->mounts.items[i], sandbox->mounts.items[i + 1]);
    }
    add_bind(words, "--ro-bind", binary, view->binary);
    add_part(words, "--ro-bind", job_folder, FOLDER_GIVEN);
    add_part(words, "--bind", job_folder, FOLDER_WORK);
    add_part(words, "--bind", job_folder, FOLDER_HOME);
    add_part(words, "--bind", job_folder, FOLDER_TMP);
    strings_split(words, "--remount-ro /", " ");
}

void sandbox_view_release(struct sandbox_view *view)
{
    strings_release(&view->wrapper);
    free(view->binary);
    *view = (struct sandbox_view){0};
}
