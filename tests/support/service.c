#include "tests/support/service.h"

#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/text.h"
#include "tests/support/scratch.h"

#define SCRIPT "scripts/service"

enum {
    EXIT_SKIPPED = 77
};

struct service {
    char *kind;
    char *dir;
    struct strings args;
};

static void add_words(struct strings *list, const char *const *words)
{
    for (; words != NULL && *words != NULL; words++) {
        strings_add(list, span_of(*words));
    }
}

/* Gives the exit status, or -1. `more` may be NULL. */
static int run(const char *const *words, const struct strings *more)
{
    SCOPED(strings) all = {0};
    add_words(&all, words);
    for (size_t i = 0; more != NULL && i < more->count; i++) {
        strings_add(&all, span_of(more->items[i]));
    }
    SCOPED_FREE char **argv = mem_alloc((all.count + 1) * sizeof(*argv));
    for (size_t i = 0; i < all.count; i++) {
        argv[i] = all.items[i];
    }

    pid_t child = 0;
    int status = 0;
    if (posix_spawn(&child, words[0], NULL, NULL, argv, environ) != 0 ||
        waitpid(child, &status, 0) != child || !WIFEXITED(status)) {
        return -1;
    }
    return WEXITSTATUS(status);
}

static void must_run(const char *const *words, const struct strings *more)
{
    if (run(words, more) != 0) {
        fprintf(stderr, "'%s %s' failed. Tests run from the project's root.\n", words[0], words[1]);
        abort();
    }
}

bool service_is_available(const char *kind)
{
    if (run(SERVICE_ARGS(SCRIPT, "check", kind), NULL) == EXIT_SKIPPED) {
        return false;
    }
    must_run(SERVICE_ARGS(SCRIPT, "check", kind), NULL);
    return true;
}

void service_require(const char *kind)
{
    if (!service_is_available(kind)) {
        exit(EXIT_SKIPPED);
    }
}

struct service *service_new(const char *kind)
{
    struct service *service = mem_alloc(sizeof(*service));

    service->kind = mem_strdup(kind);
    service->dir = scratch_new();
    return service;
}

void service_free(struct service *service)
{
    if (service == NULL) {
        return;
    }
    service_kill(service);
    scratch_free(service->dir);
    strings_release(&service->args);
    free(service->kind);
    free(service);
}

void service_add_certificate(struct service *service)
{
    SCOPED_FREE char *folder = mem_printf("%s/certs", service->dir);

    must_run(SERVICE_ARGS("scripts/certificate", folder), NULL);
}

static void start_with_kept_args(const struct service *service)
{
    must_run(SERVICE_ARGS(SCRIPT, "start", service->kind, service->dir), &service->args);
}

void service_start(struct service *service, const char *const *args)
{
    strings_release(&service->args);
    service->args = (struct strings){0};
    add_words(&service->args, args);
    start_with_kept_args(service);
}

void service_stop(struct service *service)
{
    must_run(SERVICE_ARGS(SCRIPT, "stop", service->dir), NULL);
}

void service_kill(struct service *service)
{
    must_run(SERVICE_ARGS(SCRIPT, "kill", service->dir), NULL);
}

void service_restart(struct service *service)
{
    service_stop(service);
    start_with_kept_args(service);
}

const char *service_dir(const struct service *service)
{
    return service->dir;
}

static void read_lines(const struct service *service, const char *name, struct strings *lines)
{
    SCOPED_FREE char *path = mem_printf("%s/%s", service->dir, name);
    FILE *file = fopen(path, "re");
    char line[PATH_MAX];

    if (file == NULL) {
        perror(path);
        abort();
    }
    while (fgets(line, sizeof(line), file) != NULL) {
        strings_add(lines, (struct span){line, strcspn(line, "\n")});
    }
    fclose(file);
}

static int read_number(const struct service *service, const char *name)
{
    SCOPED(strings) lines = {0};
    int64_t number = 0;

    read_lines(service, name, &lines);
    if (lines.count != 1 || !text_to_number(span_of(lines.items[0]), INT_MAX, &number)) {
        fprintf(stderr, "%s/%s does not hold a number.\n", service->dir, name);
        abort();
    }
    return (int)number;
}

int service_port(const struct service *service)
{
    return read_number(service, "port");
}

int service_pid(const struct service *service)
{
    return read_number(service, "pid");
}

void service_export(const struct service *service)
{
    SCOPED(strings) lines = {0};

    read_lines(service, "env", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i];
        const char *name = strsep(&value, "=");

        setenv(name, value == NULL ? "" : value, 1);
    }
}
