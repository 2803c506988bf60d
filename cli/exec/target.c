#include "cli/exec/target.h"

#include <string.h>
#include <strings.h>

#include "base/net.h"
#include "base/text.h"
#include "cli/exec/hcl.h"

#define STATE_PATH "/state/"

static const struct {
    const char *key;
    const char *variable;
} http_addresses[] = {
    {"address", "TF_HTTP_ADDRESS"},
    {"lock_address", "TF_HTTP_LOCK_ADDRESS"},
    {"unlock_address", "TF_HTTP_UNLOCK_ADDRESS"},
};

void target_release(struct target *target)
{
    free(target->server);
    strings_release(&target->recipients);
}

static enum status check_literal(const json_t *config, const char *key, struct error *err)
{
    if (json_is_false(json_object_get(config, key))) {
        return error_set(err, ST_INVALID,
                         "the backend's %s is an expression, whose value only the client can work "
                         "out. Run `init` without exec, or pass it -backend-config=%s=VALUE",
                         key, key);
    }
    return ST_OK;
}

/* Adds the URL up to /state/, without any password, and to `name` what follows. */
static bool split_address(const char *address, struct strings *servers, struct buf *name)
{
    SCOPED(net_url) url = {0};

    if (!net_url_parse(&url, address)) {
        return false;
    }
    const char *state = strstr(url.path, STATE_PATH);
    strings_printf(servers, "%s://%s%.*s", url.scheme, url.authority,
                   state != NULL ? (int)(state - url.path) : 0, url.path);
    return state == NULL || text_add_url_decoded(name, span_of(state + strlen(STATE_PATH)));
}

/* `name` gets the name in `address`. */
static enum status add_http_recipients(struct target *target, const json_t *config,
                                       struct buf *name, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(http_addresses); i++) {
        const char *key = http_addresses[i].key;
        const char *address = backend_setting(config, key, http_addresses[i].variable);
        SCOPED(buf) ignored = {0};

        if (check_literal(config, key, err) != ST_OK) {
            return ST_INVALID;
        }
        if (address == NULL && i == 0) {
            return error_set(err, ST_INVALID,
                             "the backend has no address, and TF_HTTP_ADDRESS is not set. Write "
                             "the block with: tfledger backend NAME > backend.tf");
        }
        if (address != NULL &&
            !split_address(address, &target->recipients, i == 0 ? name : &ignored)) {
            return error_set(err, ST_INVALID,
                             "the backend's %s is no http or https URL. `tfledger backend NAME` "
                             "prints the right block",
                             key);
        }
    }
    return ST_OK;
}

/* The client would lock one state, and learn only when it saves that it has no lock on the other.
 */
static enum status check_locks_own_state(const json_t *config, const char *name, struct error *err)
{
    struct name own;
    struct name other;
    struct error ignored;

    for (size_t i = 1; i < COUNT_OF(http_addresses); i++) {
        const char *key = http_addresses[i].key;
        const char *address = backend_setting(config, key, http_addresses[i].variable);
        SCOPED(strings) servers = {0};
        SCOPED(buf) path = {0};

        if (address == NULL || !split_address(address, &servers, &path)) {
            continue;
        }
        if (text_equals(strrchr(buf_text(&path), '/'), "/lock")) {
            buf_truncate(&path, path.len - strlen("/lock"));
        }
        if (name_parse(name, &own, &ignored) == ST_OK &&
            name_parse(buf_text(&path), &other, &ignored) == ST_OK &&
            !text_equals(own.text, other.text)) {
            return error_set(err, ST_INVALID,
                             "the backend's %s names %s, but its address names %s. `tfledger "
                             "backend NAME` prints the right block",
                             key, other.text, own.text);
        }
    }
    return ST_OK;
}

static enum status find_http(struct target *target, const struct backend *backend, struct buf *name,
                             struct error *err)
{
    SCOPED(buf) ignored = {0};
    enum status status = add_http_recipients(target, backend->config, name, err);

    if (status == ST_OK && name->len == 0) {
        return error_set(err, ST_INVALID,
                         "the backend's address does not end in /state/NAME, so it names no state "
                         "in tfledger. `tfledger backend NAME` prints the right block");
    }
    if (status == ST_OK) {
        status = check_locks_own_state(backend->config, buf_text(name), err);
    }
    return status == ST_OK && backend->migrated_from != NULL
               ? add_http_recipients(target, backend->migrated_from, &ignored, err)
               : status;
}

static enum status find_cloud(struct target *target, const struct backend *backend,
                              struct buf *name, struct error *err)
{
    bool reads_variables = text_equals(backend->type, "cloud");
    const json_t *config = backend->config;
    const json_t *workspaces = hcl_block(config, "workspaces");
    const char *host =
        backend_setting(config, "hostname", reads_variables ? "TF_CLOUD_HOSTNAME" : NULL);
    const char *organization =
        backend_setting(config, "organization", reads_variables ? "TF_CLOUD_ORGANIZATION" : NULL);
    const char *fixed = backend_setting(workspaces, "name", NULL);

    if (check_literal(config, "hostname", err) != ST_OK) {
        return ST_INVALID;
    }
    if (host == NULL || text_equals(host, "app.terraform.io")) {
        return error_set(err, ST_ABSENT, "this folder keeps its state in HCP Terraform");
    }
    SCOPED_FREE char *url = mem_printf("https://%s", host);
    if (!split_address(url, &target->recipients, name)) {
        return error_set(err, ST_INVALID, "the block's hostname is not like HOST or HOST:PORT");
    }
    target->is_cloud = true;
    if (organization != NULL && (fixed != NULL || backend->workspace != NULL)) {
        buf_printf(name, "%s/%s%s", organization, doc_text(workspaces, "prefix", ""),
                   fixed != NULL ? fixed : backend->workspace);
    }
    return ST_OK;
}

enum status target_find(struct target *target, const struct backend *backend, struct error *err)
{
    SCOPED(buf) name = {0};

    if (!text_list_has("http,cloud,remote", backend->type)) {
        return error_set(err, ST_ABSENT, "this folder keeps its state in the backend \"%s\"",
                         backend->type);
    }
    enum status status = text_equals(backend->type, "http")
                             ? find_http(target, backend, &name, err)
                             : find_cloud(target, backend, &name, err);
    if (status != ST_OK) {
        return status;
    }
    target->server = mem_strdup(target->recipients.items[0]);
    if (name.len > 0 && name_parse(name.data, &target->name, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "the backend names no state");
    }
    return ST_OK;
}

static bool is_same_server(const char *a, const char *b)
{
    SCOPED(net_url) first = {0};
    SCOPED(net_url) second = {0};

    return net_url_parse(&first, a) && net_url_parse(&second, b) &&
           text_equals(first.scheme, second.scheme) &&
           strcasecmp(first.authority, second.authority) == 0 &&
           text_equals(first.path, second.path);
}

bool target_is_on(const struct target *target, const char *url)
{
    return is_same_server(target->server, url);
}

const char *target_other_server(const struct target *target, const char *url)
{
    for (size_t i = 0; i < target->recipients.count; i++) {
        if (!is_same_server(target->recipients.items[i], url)) {
            return target->recipients.items[i];
        }
    }
    return NULL;
}
