#include "agent/agent.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "agent/client_setup.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/command.h"
#include "settings/credential.h"
#include "settings/home.h"
#include "settings/variable_name.h"

static const struct flag flag_binary = {"binary", "PATH", "A terraform or tofu to offer",
                                        .required = true, .repeats = true};
static const struct flag flag_fallback_url = {
    "fallback-url", "URL", "Another node, for when --url does not answer", .repeats = true};
static const struct flag flag_hostname = {
    "hostname", "HOST", "Another name of the server in terraform_remote_state", .repeats = true};
static const struct flag flag_read_only = {"read-only", "PATH", "Let runs read this file or folder",
                                           .repeats = true};
static const struct flag flag_pass_env = {
    "pass-env", "NAME", "Give runs this variable of the agent's", .repeats = true};

static enum status take_urls(const struct invocation *in, struct agent_options *options,
                             struct error *err)
{
    SCOPED(strings) given = {0};

    strings_add(&given, span_of(in->settings.url.text));
    invocation_values(in, &flag_fallback_url, &given);
    for (size_t i = 0; i < given.count; i++) {
        SCOPED(buf) url = {0};

        if (client_add_url(&url, &(struct settings){.url.text = given.items[i]}, err) != ST_OK) {
            return i == 0 ? ST_INVALID : error_wrap(err, ST_INVALID, "--fallback-url is like url");
        }
        strings_add(&options->urls, buf_span(&url));
    }
    invocation_values(in, &flag_hostname, &options->hostnames);
    for (size_t i = 0; i < options->hostnames.count; i++) {
        if (!client_setup_is_hostname(options->hostnames.items[i])) {
            return error_set(err, ST_INVALID, "--hostname must be HOST or HOST:PORT");
        }
    }
    return ST_OK;
}

static enum status take_passed(const struct invocation *in, struct agent_options *options,
                               struct error *err)
{
    invocation_values(in, &flag_pass_env, &options->passed);
    for (size_t i = 0; i < options->passed.count; i++) {
        const char *name = options->passed.items[i];

        if (variable_name_check(name, true, err) != ST_OK) {
            return error_set(err, ST_INVALID,
                             "--pass-env takes only a variable's name; set its value in the "
                             "agent's environment");
        }
        if (span_starts_with(span_of(name), "TFLEDGER_")) {
            return error_set(err, ST_INVALID,
                             "--pass-env %s would give runs the agent's own settings; leave it out",
                             name);
        }
        if (getenv(name) == NULL) {
            return error_set(err, ST_INVALID,
                             "--pass-env %s: it is not set; set it, or leave it out", name);
        }
    }
    return ST_OK;
}

static void hide_location(struct agent_options *options, const char *location)
{
    if (location != NULL) {
        bool has_scheme = span_starts_with(span_of(location), "file:");

        strings_add(&options->hidden, span_of(location + (has_scheme ? strlen("file:") : 0)));
    }
}

/* The agent's own secrets, and those of a server that shares its settings, environment or home. */
static void add_hidden(const struct settings *settings, struct agent_options *options)
{
    const struct {
        const char *name;
        const char *text;
    } named[] = {
        {"config", settings->config.text},         {"token_file", settings->token_file.text},
        {"client_key", settings->client_key.text}, {"key_file", settings->key_file.text},
        {"tls_key", settings->tls_key.text},       {"store", settings->store.text},
        {"locks", settings->locks.text},           {"index_dir", settings->index_dir.text},
    };
    SCOPED(buf) data = {0};
    struct error ignored;

    home_add_path(&data, "", "", &ignored);
    hide_location(options, options->folder);
    hide_location(options, data.data);
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        hide_location(options, named[i].text);
        /* A command loads only the variables of its own settings. */
        hide_location(options, getenv(setting_variable(setting_find(named[i].name)).text));
    }
}

static enum status make_folder(const struct settings *settings, char **real, struct error *err)
{
    SCOPED(buf) path = {0};

    if (settings->agent_dir.text != NULL) {
        buf_add_text(&path, settings->agent_dir.text);
    } else if (home_add_path(&path, "agent", "--agent-dir", err) != ST_OK) {
        return ST_INVALID;
    }
    if (folder_make(buf_text(&path), err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "agent_dir");
    }
    *real = realpath(path.data, NULL);
    return *real != NULL ? ST_OK : file_failure("find", path.data, err);
}

static enum status run_agent(struct invocation *in, struct error *err)
{
    const struct settings *settings = &in->settings;
    char host[HOST_NAME_MAX + 1] = "";
    SCOPED(credential) credential = {0};
    SCOPED_FREE char *folder = NULL;
    SCOPED(agent_options) options = {
        .name = settings->agent_name.text != NULL ? settings->agent_name.text : host,
        .jobs = (size_t)settings->agent_jobs.number,
        .no_sandbox = settings->no_sandbox.on,
        .mirror = settings->provider_mirror.text,
        .limits = {settings->max_unpacked_size.number, settings->max_unpacked_files.number},
        .cancel_grace_ms = settings->cancel_grace.number,
        .log = {stderr, text_equals(settings->log_format.text, "json"), &system_clock},
    };

    gethostname(host, sizeof(host) - 1);
    if (take_urls(in, &options, err) != ST_OK || take_passed(in, &options, err) != ST_OK ||
        client_tls_files(settings, &options.http, err) != ST_OK ||
        credential_for_client(settings, &credential, err) != ST_OK ||
        make_folder(settings, &folder, err) != ST_OK) {
        return ST_INVALID;
    }
    if (settings->agent_ca_file.text != NULL) {
        options.http.ca_file = settings->agent_ca_file.text;
    }
    options.token = credential.token;
    options.folder = folder;
    invocation_values(in, &flag_binary, &options.binaries);
    invocation_values(in, &flag_read_only, &options.read_only);
    add_hidden(settings, &options);
    return agent_run(&options, err);
}

const struct command command_agent = {
    .name = "agent",
    .summary = "Run the plans and applies of remote workspaces",
    .details =
        "It needs a server with --runs, a token with the role agent, and bubblewrap. SIGTERM lets "
        "its jobs finish, and a second SIGTERM interrupts them. See docs/reference/agent.md.",
    .example = "tfledger agent --url https://state.example.com --token-file agent-token "
               "--binary /usr/bin/tofu",
    .flags = {&flag_binary, &flag_fallback_url, &flag_hostname, &flag_read_only, &flag_pass_env},
    .groups = FOR_CLIENT | FOR_AGENT,
    .opens_no_client = true,
    .run = run_agent,
};
