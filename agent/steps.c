#include "agent/steps.h"

#include <string.h>

#include "agent/binaries.h"
#include "agent/plan_json.h"
#include "agent/process.h"
#include "agent/recipe.h"
#include "agent/tree.h"
#include "agent/variables.h"

#define CONFIGURATION FOLDER_WORK "/config"
#define PLAN_FILE FOLDER_WORK "/tfplan"

enum {
    /* Only an apply has a state to write before it ends. */
    SHORT_GRACE_MS = 30 * 1000,
    OPENING_BYTES = 32,
    JSON_MAX_BYTES = 256 * 1024 * 1024,
};

struct steps {
    struct job *job;
    const json_t *binary;
    struct sandbox_view view;
    struct buf directory; /* Where the client runs, as a path in the job's folder. */
    struct strings environment;
    struct strings variable_files;
    struct buf opening; /* The start of the first line that the last command had to say. */
    bool has_opened;
};

static void steps_release(struct steps *steps)
{
    sandbox_view_release(&steps->view);
    buf_release(&steps->directory);
    buf_release(&steps->opening);
    strings_release(&steps->environment);
    strings_release(&steps->variable_files);
}

static size_t bundle_max_bytes(const struct job *job)
{
    return (size_t)doc_number(job->order, "max_bundle_bytes", JSON_MAX_BYTES);
}

static bool must_stop(void *self)
{
    const struct steps *steps = self;
    struct job *job = steps->job;
    enum job_standing standing = job_log_standing(job->log);

    if (job->stop == STOP_NONE) {
        job->stop = standing == JOB_CANCELED                            ? STOP_CANCELED
                    : standing == JOB_LOST                              ? STOP_LOST
                    : clock_steady_ms(&system_clock) > job->deadline_ms ? STOP_OVERDUE
                    : job->shop->interrupting                           ? STOP_AGENT
                                                                        : STOP_NONE;
    }
    return job->stop != STOP_NONE;
}

/* False for a line that is empty, or of the log that TF_LOG turns on. */
static bool is_said(const char *line)
{
    return line[0] != '\0' && strchr(" \t{0123456789", line[0]) == NULL;
}

static void print(void *self, struct span bytes)
{
    struct steps *steps = self;

    for (size_t i = 0; i < bytes.len && !steps->has_opened; i++) {
        if (bytes.data[i] != '\n') {
            buf_add(&steps->opening, span_slice(bytes, i, steps->opening.len < OPENING_BYTES));
        } else if (is_said(buf_text(&steps->opening))) {
            steps->has_opened = true;
        } else {
            buf_truncate(&steps->opening, 0);
        }
    }
    job_log_add(steps->job->log, bytes);
}

static struct recipe recipe_of(const struct steps *steps)
{
    const struct job *job = steps->job;

    return (struct recipe){job->shop->options, job->order, &job->folder, &steps->view,
                           buf_text(&steps->directory)};
}

/* The client, and the words of `text`. */
static struct strings command(const struct steps *steps, const char *text)
{
    struct strings words = {0};

    strings_add(&words, span_of(steps->view.binary));
    while (*text != '\0') {
        size_t len = strcspn(text, " ");

        strings_add(&words, (struct span){text, len});
        text += len + (text[len] == ' ');
    }
    return words;
}

static void add_word(struct strings *words, const char *start, const char *rest)
{
    SCOPED_FREE char *word = mem_printf("%s%s", start, rest);

    strings_add(words, span_of(word));
}

static void add_path(const struct steps *steps, struct strings *words, const char *flag,
                     const char *path)
{
    SCOPED_FREE char *start = mem_printf("%s%s/", flag, steps->view.folder);

    add_word(words, start, path);
}

static void add_variable_files(const struct steps *steps, struct strings *words)
{
    for (size_t i = 0; i < steps->variable_files.count; i++) {
        SCOPED_FREE char *path = mem_printf(FOLDER_GIVEN "/%s", steps->variable_files.items[i]);

        add_path(steps, words, "-var-file=", path);
    }
}

/* A command that only loads the configuration. */
static struct strings loading_command(const struct steps *steps, const char *text)
{
    struct strings words = command(steps, text);

    if (binary_loads_with_variables(steps->binary)) {
        add_variable_files(steps, &words);
    }
    return words;
}

/* With `output`, only its complaints go to the log. With `has_changes`, 2 is a good exit code. */
static enum status run_client(struct steps *steps, const struct strings *words, struct buf *output,
                              bool *has_changes, struct error *err)
{
    struct job *job = steps->job;
    struct recipe recipe = recipe_of(steps);
    const char *verb = words->items[1];
    int64_t grace_ms = job->shop->options->cancel_grace_ms;
    SCOPED_FREE char *folder = mem_printf("%s/%s", steps->view.folder, recipe.directory);
    bool retries = strcmp(verb, "apply") == 0 || grace_ms < SHORT_GRACE_MS;
    struct process process = {
        .wrapper = &steps->view.wrapper,
        .environment = &steps->environment,
        .words = words,
        .folder = folder,
        .print = print,
        .must_stop = must_stop,
        .self = steps,
        .grace_ms = retries ? grace_ms : SHORT_GRACE_MS,
        .output = output,
        .output_max_bytes = JSON_MAX_BYTES,
    };
    struct process_end end;

    if (must_stop(steps)) {
        return error_set(err, ST_FAILED, "`%s` was not started", verb);
    }
    buf_truncate(&steps->opening, 0);
    steps->has_opened = false;
    /* Each time, for the node that answers may be another by now. */
    enum status status = recipe_write_settings(&recipe, uplink_url(job->shop->uplink), err);
    if (status == ST_OK) {
        status = process_run(&process, &end, err);
    }
    if (status != ST_OK) {
        return error_wrap(err, status, "run `%s`", verb);
    }
    job->killed = end.killed;
    if (has_changes != NULL && end.code == 2 && !end.interrupted) {
        *has_changes = true;
    } else if (end.code != 0) {
        return error_set(err, ST_FAILED, "`%s` ended with status %d", verb, end.code);
    }
    return ST_OK;
}

static enum status unpack(struct steps *steps, struct error *err)
{
    struct job *job = steps->job;
    SCOPED_FREE char *path = uplink_job_path(job->order, "bundle");
    struct uplink_call call = {"GET", path, .reply_limit = bundle_max_bytes(job),
                               .rides_out = true};
    SCOPED(http_answer) answer = {0};
    SCOPED(descriptor) into = {-1};
    enum status status = uplink_send(job->shop->uplink, &call, &answer, err);

    if (status == ST_OK) {
        status = tree_open_folder(job->folder.root.fd, job->is_apply ? FOLDER_WORK : CONFIGURATION,
                                  &(int64_t){0}, &into, err);
    }
    if (status == ST_OK) {
        status = bundle_unpack(buf_span(&answer.body), into.fd, job->shop->options->limits, err);
    }
    return status == ST_OK ? ST_OK
                           : error_wrap(err, status, "cannot unpack the %s",
                                        job->is_apply ? "plan's files" : "configuration");
}

static enum status find_directory(struct steps *steps, struct error *err)
{
    const char *given = doc_text(steps->job->order, "working_directory", "");
    SCOPED(descriptor) found = {-1};
    struct span segment;

    buf_add_text(&steps->directory, CONFIGURATION);
    for (const char *rest = given; tree_next_segment(&rest, &segment);) {
        buf_add_char(&steps->directory, '/');
        buf_add(&steps->directory, segment);
    }
    if (tree_open_folder(steps->job->folder.root.fd, steps->directory.data, NULL, &found, err) !=
        ST_OK) {
        return error_set(err, ST_INVALID,
                         "the workspace's working directory, %s, is not a folder of the upload, or "
                         "is a link; correct it with `tfledger workspace set`",
                         given);
    }
    return ST_OK;
}

static enum status prepare(struct steps *steps, struct error *err)
{
    struct job *job = steps->job;
    struct recipe recipe = recipe_of(steps);
    SCOPED(descriptor) given = {-1};
    SCOPED(strings) ignored = {0};
    enum status status = recipe_write_override(&recipe, err);

    if (status == ST_OK) {
        status = recipe_add_environment(&recipe, &steps->environment, &ignored, err);
    }
    for (size_t i = 0; i < ignored.count; i++) {
        job_log_note(job->log, "The variable %s is ignored, as the run depends on its own.",
                     ignored.items[i]);
    }
    if (status == ST_OK) {
        status = tree_open_folder(job->folder.root.fd, FOLDER_GIVEN, NULL, &given, err);
    }
    return status == ST_OK ? variables_write(json_object_get(job->order, "variables"), given.fd,
                                             &steps->variable_files, err)
                           : status;
}

/* An apply has the plan's modules, and installs the providers that the plan's lock file names. What
 * a good `init` prints is advice for a terminal, so only a failed one is shown. */
static enum status init(struct steps *steps, struct error *err)
{
    SCOPED(strings) words = loading_command(steps, "init -input=false -no-color");
    SCOPED(buf) output = {0};

    if (steps->job->is_apply) {
        add_word(&words, "-get=false", "");
        add_word(&words, "-lockfile=readonly", "");
    }
    enum status status = run_client(steps, &words, &output, NULL, err);
    if (status != ST_OK) {
        job_log_add(steps->job->log, buf_span(&output));
    }
    return status;
}

static enum status hand_in(const struct job *job, const char *leaf, struct span body,
                           struct error *err)
{
    SCOPED_FREE char *path = uplink_job_path(job->order, leaf);
    struct uplink_call call = {"PUT", path, body, .rides_out = true};
    SCOPED(http_answer) answer = {0};
    enum status status = uplink_send(job->shop->uplink, &call, &answer, err);

    return status == ST_OK ? ST_OK : error_wrap(err, status, "hand in %s", leaf);
}

static enum status hand_in_redacted(struct steps *steps, json_t *plan, struct error *err)
{
    SCOPED(strings) words = loading_command(steps, "providers schema -json -no-color");
    SCOPED(strings) secrets = {0};
    SCOPED(buf) text = {0};
    enum status status = run_client(steps, &words, &text, NULL, err);

    if (status != ST_OK) {
        return status;
    }
    json_auto_t *schemas = plan_json_parse(buf_span(&text));
    if (schemas == NULL) {
        return error_set(err, ST_FAILED, "`providers schema -json` did not print JSON");
    }
    buf_truncate(&text, 0);
    variables_add_secrets(json_object_get(steps->job->order, "variables"), &secrets);
    plan_json_add_redacted(plan, schemas, &secrets, &text);
    return hand_in(steps->job, "files/redacted", buf_span(&text), err);
}

static enum status describe_plan(struct steps *steps, struct error *err)
{
    struct job *job = steps->job;
    SCOPED(strings) words = loading_command(steps, "show -json -no-color");
    SCOPED(buf) text = {0};

    add_path(steps, &words, "", PLAN_FILE);
    enum status status = run_client(steps, &words, &text, NULL, err);
    if (status != ST_OK) {
        return status;
    }
    json_auto_t *plan = plan_json_parse(buf_span(&text));
    if (plan == NULL) {
        return error_set(err, ST_FAILED, "`show -json` did not print JSON");
    }
    job->changes = plan_json_summary(plan);
    plan_json_hide_variables(plan, json_object_get(job->order, "variables"), &text);
    status = hand_in(job, "files/json", buf_span(&text), err);
    if (status == ST_OK) {
        status = hand_in_redacted(steps, plan, err);
    }
    /* The plan itself is good, and in the log. */
    if (status != ST_OK && !must_stop(steps)) {
        job_log_note(job->log, "`show` will not work on this plan: %s.", err->message);
        return ST_OK;
    }
    return status;
}

/* Providers are large and can be had again. The backend's settings are the next `init`'s to write.
 */
static enum status hand_in_bundle(const struct steps *steps, struct error *err)
{
    const struct job *job = steps->job;
    const char *directory = buf_text(&steps->directory) + strlen(FOLDER_WORK "/");
    SCOPED(bundle_packing) packing = {.limits = job->shop->options->limits,
                                      .packed_max_bytes = bundle_max_bytes(job)};
    SCOPED(descriptor) work = {-1};
    SCOPED(buf) archive = {0};
    enum status status = tree_open_folder(job->folder.root.fd, FOLDER_WORK, NULL, &work, err);

    add_word(&packing.skipped, directory, "/.terraform/providers");
    add_word(&packing.skipped, directory, "/.terraform/terraform.tfstate");
    if (status == ST_OK) {
        status = bundle_pack(work.fd, &packing, &archive, err);
    }
    if (status != ST_OK) {
        return error_wrap(err, status, "cannot pack the plan's files for its apply");
    }
    if (packing.unfit.count > 0) {
        job_log_note(job->log,
                     "The apply will lack links that may lead out of the folder, pipes and "
                     "sockets: %zu in all, such as %s.",
                     packing.unfit.count, packing.unfit.items[0]);
    }
    return hand_in(job, "files/bundle", buf_span(&archive), err);
}

static void add_addresses(struct strings *words, const char *flag, const json_t *addresses)
{
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        const char *address = json_string_value(json_array_get(addresses, i));

        add_word(words, flag, address == NULL ? "" : address);
    }
}

static enum status plan(struct steps *steps, struct error *err)
{
    struct job *job = steps->job;
    const json_t *order = job->order;
    SCOPED(strings) words =
        command(steps, "plan -input=false -lock=false -no-color -detailed-exitcode");

    add_path(steps, &words, "-out=", PLAN_FILE);
    add_variable_files(steps, &words);
    if (doc_flag(order, "destroy")) {
        add_word(&words, "-destroy", "");
    }
    if (doc_flag(order, "refresh_only")) {
        add_word(&words, "-refresh-only", "");
    }
    if (json_is_false(json_object_get(order, "refresh"))) {
        add_word(&words, "-refresh=false", "");
    }
    add_addresses(&words, "-target=", json_object_get(order, "targets"));
    add_addresses(&words, "-replace=", json_object_get(order, "replace"));

    enum status status = run_client(steps, &words, NULL, &job->has_changes, err);
    /* Terraform 1.15.5 reports variables that it cannot read, plans without them, and exits as if
     * all were well. Its `init` has failed for all but those of TF_CLI_ARGS_plan. */
    if (status == ST_OK && span_starts_with(buf_span(&steps->opening), "Error: ")) {
        return error_set(err, ST_FAILED,
                         "`plan` went on after an error; correct the variable that it names");
    }
    if (status == ST_OK) {
        status = describe_plan(steps, err);
    }
    return status == ST_OK && job->has_changes && !doc_flag(order, "plan_only")
               ? hand_in_bundle(steps, err)
               : status;
}

static enum status apply(struct steps *steps, struct error *err)
{
    struct job *job = steps->job;
    SCOPED(strings) words = command(steps, "apply -input=false -lock=false -no-color");
    enum status status =
        job_folder_expect_state(&job->folder, buf_text(&steps->directory),
                                doc_text(job->order, "run", ""), job->state_name, err);

    if (binary_applies_with_variables(steps->binary)) {
        add_variable_files(steps, &words);
    }
    add_path(steps, &words, "", PLAN_FILE);
    /* An agent that stalled must not start what the server has given up on. */
    job_log_confirm(job->log);
    return status == ST_OK ? run_client(steps, &words, NULL, NULL, err) : status;
}

enum status steps_run(struct job *job, struct error *err)
{
    const struct workshop *shop = job->shop;
    const char *name = doc_text(job->order, "binary", "");
    const char *version = doc_text(job->order, "binary_version", "");
    SCOPED(steps) steps = {job, .binary = binaries_find(shop->binaries, name, version)};

    if (steps.binary == NULL) {
        return error_set(err, ST_INVALID, "this agent has no %s %s; give it one with --binary",
                         name, version);
    }
    job_log_note(job->log, "Running %s %s on the agent %s.", doc_text(steps.binary, "name", ""),
                 doc_text(steps.binary, "version", ""), shop->options->name);
    sandbox_view_init(&steps.view, &shop->sandbox, job->folder.path,
                      doc_text(steps.binary, "path", ""));
    enum status status = unpack(&steps, err);
    if (status == ST_OK) {
        status = find_directory(&steps, err);
    }
    if (status == ST_OK) {
        status = prepare(&steps, err);
    }
    if (status == ST_OK) {
        status = init(&steps, err);
    }
    if (status != ST_OK) {
        return status;
    }
    return job->is_apply ? apply(&steps, err) : plan(&steps, err);
}
