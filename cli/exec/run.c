#include "cli/exec/run.h"

#include <unistd.h>

#include "base/text.h"
#include "cli/exec/admit.h"
#include "cli/exec/child.h"
#include "cli/exec/finish.h"
#include "cli/exec/heartbeat.h"
#include "cli/exec/origin.h"
#include "cli/exec/sign_in.h"
#include "cli/output/output.h"

enum {
    /* A heartbeat that hangs must leave time for the next. */
    HEARTBEAT_SILENCE_MS = 10000
};

struct client_run {
    const struct exec_request *request;
    struct command_line line;
    struct saved_plan plan;
    struct backend backend;
    struct target target;
    struct sign_in sign_in;
    struct origin origin;
    char *exec_id;          /* NULL if the state's name is not known. */
    struct context context; /* Borrows from the members above. */
    struct heartbeats *heartbeats;
};

static void client_run_release(struct client_run *run)
{
    heartbeats_free(run->heartbeats);
    free(run->exec_id);
    origin_release(&run->origin);
    sign_in_release(&run->sign_in);
    target_release(&run->target);
    backend_release(&run->backend);
    saved_plan_release(&run->plan);
    command_line_release(&run->line);
}

/* Terragrunt also reads the states that a unit depends on, which --expect is not about. */
static const char *expected_name(const struct client_run *run)
{
    return run->request->script == NULL || command_line_locks(&run->line) ? run->request->expect
                                                                          : NULL;
}

static void announce_state(const struct client_run *run)
{
    const char *name = run->target.name.text;
    SCOPED_FREE char *note =
        mem_printf("state %s on %s", name[0] != '\0' ? name : "(no workspace is selected yet)",
                   run->target.server);

    if (run->request->notes == NULL) {
        output_note("%s", note);
    } else {
        fprintf(run->request->notes, "%s\n", note);
        fflush(run->request->notes);
    }
}

static enum status find_state(struct client_run *run, struct error *err)
{
    SCOPED_FREE char *plan_path = command_line_saved_plan(&run->line);
    const char *expect = expected_name(run);
    const char *name = run->target.name.text;

    if (plan_path != NULL) {
        saved_plan_read(&run->plan, plan_path);
    }
    backend_find(&run->backend, &run->line, &run->plan);

    enum status status = target_find(&run->target, &run->backend, err);
    if (status == ST_ABSENT && expect != NULL) {
        error_append(err, ", and not in %s, so the client was not started", expect);
        return ST_REFUSED;
    }
    if (status != ST_OK) {
        return status;
    }
    if (name[0] == '\0' && (expect != NULL || (command_line_locks(&run->line) &&
                                               !command_line_migrates(&run->line)))) {
        return error_set(err, ST_REFUSED,
                         "this folder names no organization, or has selected no workspace. Run "
                         "`init` or `workspace select`, or set TF_WORKSPACE");
    }
    announce_state(run);
    struct name pattern;
    if (expect != NULL && (name_pattern_or_prefix_parse(expect, &pattern, err) != ST_OK ||
                           !name_pattern_covers(pattern.text, name))) {
        return error_set(err, ST_REFUSED,
                         "this folder uses %s, and not %s, so the client was not started. Check "
                         "the folder, its backend and its workspace",
                         name, expect);
    }
    return ST_OK;
}

static void build_context(struct client_run *run)
{
    const char *name = run->target.name.text;
    bool destroys = run->plan.destroys || command_line_destroys(&run->line);

    origin_read(&run->origin, run->line.folder);
    run->exec_id = name[0] != '\0' ? exec_id_new(name) : NULL;
    run->context = (struct context){.stack = run->origin.stack,
                                    .commit = run->origin.commit,
                                    .branch = run->origin.branch,
                                    .job = run->origin.job,
                                    .command = destroys ? "destroy" : run->line.command,
                                    .exec = run->exec_id,
                                    .allow_destroy = run->request->allow_destroy};
}

static struct client *open_client(const struct client_run *run)
{
    return sign_in_client(&run->sign_in, &run->target, &run->context,
                          run->request->settings->request_timeout.number);
}

static enum status ask_server(const struct client_run *run, struct error *err)
{
    struct client *client = open_client(run);
    enum status status = admit_check(client, &run->target.name, err);

    client_free(client);
    return status;
}

static enum status check_admission(struct client_run *run, struct error *err)
{
    enum status status = ask_server(run, err);

    if (status == ST_REFUSED && err->cause == CAUSE_DESTROY_PROTECTED &&
        admit_confirm_destroy(&run->target.name, run->request->script, err) == ST_OK) {
        run->context.allow_destroy = true;
        status = ask_server(run, err);
    }
    /* The client can wait for a freeze to end, and its lock is then judged by the same rules. */
    if (status == ST_REFUSED && err->cause == CAUSE_LOCKED &&
        command_line_waits_for_lock(&run->line)) {
        output_note("%s", err->message);
        return ST_OK;
    }
    return status == ST_OK ? ST_OK : error_wrap(err, status, "the client was not started");
}

/* Reading stays open, also for a role that may not lock. */
static void warn_if_not_admitted(const struct client_run *run)
{
    struct error err;

    if (ask_server(run, &err) == ST_REFUSED && err.cause != CAUSE_FORBIDDEN) {
        output_note("warning: %s", err.message);
    }
}

static bool has_first_exec_died(const struct exec_request *request)
{
    /* Unlike a signal, this also fails for a process that nobody has waited for yet. */
    SCOPED_FREE char *path = mem_printf("/proc/%d/exe", request->first_exec);

    return request->first_exec != 0 && access(path, F_OK) != 0;
}

static bool should_interrupt(void *self)
{
    const struct client_run *run = self;

    if (run->heartbeats != NULL && run->heartbeats->is_lost) {
        output_note("the lock on %s is lost: %s. Interrupting the client", run->target.name.text,
                    run->heartbeats->loss);
        return true;
    }
    return has_first_exec_died(run->request);
}

static enum status run_child(struct client_run *run, int *ending, struct error *err)
{
    return child_run(
        &(struct child_plan){run->request->words, run->request->folder, should_interrupt, run},
        ending, err);
}

static enum status run_with_heartbeats(struct client_run *run, int *ending, struct error *err)
{
    struct client *client =
        sign_in_client(&run->sign_in, &run->target, &run->context, HEARTBEAT_SILENCE_MS);
    bool locks_once = !text_equals(run->line.command, "init");
    enum status status =
        heartbeats_start(&run->heartbeats, client, &run->target.name, locks_once, err);
    SCOPED(errored_file) errored = {0};

    client_free(client);
    errored_file_init(&errored, run->line.folder);
    if (status == ST_OK) {
        status = run_child(run, ending, err);
    }
    if (status == ST_OK) {
        heartbeats_stop(run->heartbeats);
        client = open_client(run);
        finish_run(&(struct finish){client, &run->target.name, run->exec_id,
                                    run->heartbeats->lock_id, &errored, *ending != 0});
        client_free(client);
    }
    return status;
}

static enum status run_with_state(struct client_run *run, int *ending, struct error *err)
{
    const struct exec_request *request = run->request;
    bool only_reads = command_line_only_reads(&run->line);
    bool locks = command_line_locks(&run->line) && !only_reads && run->target.name.text[0] != '\0';
    enum status status = sign_in_init(&run->sign_in, request->settings, &run->backend, &run->target,
                                      request->audience, err);

    if (status != ST_OK) {
        return status;
    }
    build_context(run);
    if (only_reads) {
        warn_if_not_admitted(run);
    }
    if (locks) {
        status = check_admission(run, err);
    } else {
        /* Should the command lock after all, as `workspace delete` does, that lock gets no
         * heartbeat. */
        run->context.exec = NULL;
    }
    if (status == ST_OK) {
        status = sign_in_export(&run->sign_in, &run->backend, &run->target, &run->context, err);
    }
    if (status != ST_OK) {
        return status;
    }
    return locks ? run_with_heartbeats(run, ending, err) : run_child(run, ending, err);
}

enum status exec_run_client(const struct exec_request *request, int *ending, struct error *err)
{
    SCOPED(client_run) run = {.request = request};

    command_line_init(&run.line, request->words, request->folder);
    bool uses_state = command_line_uses_state(&run.line);
    if (!uses_state && expected_name(&run) == NULL) {
        return run_child(&run, ending, err);
    }
    enum status status = find_state(&run, err);
    if (status == ST_ABSENT) {
        output_note("warning: %s, so the client runs without tfledger's checks", err->message);
    } else if (status != ST_OK) {
        return status;
    }
    return status == ST_OK && uses_state ? run_with_state(&run, ending, err)
                                         : run_child(&run, ending, err);
}
