/* A script's first line makes the kernel run this very program, and only while the first exec
 * lives. Its second line is JSON. A shell in between would drop variables such as TF_VAR_a-b. */
#include "cli/exec/intercept.h"

#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/args/arguments.h"
#include "cli/exec/backend.h"
#include "cli/exec/child.h"
#include "cli/output/output.h"

#define FOLDER_PREFIX "/tfledger-exec."
#define NOTES_FILE "notes" /* The first call of a script makes it. */

/* A client fails on this unknown flag, and prints it. */
#define STOP_FLAG                                                                                  \
    "-tfledger-exec-cannot-check-this-client--start-it-by-its-name-in-PATH-or-set-TG_TF_PATH "

static const char *const stop_variables[] = {"TF_CLI_ARGS_apply", "TF_CLI_ARGS_destroy"};

enum {
    SCRIPT_MAX_BYTES = 1024 * 1024,
    OPEN_FOLDERS_MAX = 4
};

struct scripts {
    const struct invocation *in;
    char *folder;
    size_t named_count;
    off_t notes_offset;
    struct strings printed_notes;
    enum status status; /* Of the first that could not be written. */
    struct error *err;
};

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info;
    (void)type;
    (void)place;
    return remove(path);
}

static void scripts_release(struct scripts *scripts)
{
    if (scripts->folder != NULL) {
        nftw(scripts->folder, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
    }
    free(scripts->folder);
    strings_release(&scripts->printed_notes);
}

static json_t *flag_words(const struct invocation *in)
{
    json_t *words = json_array();

    for (size_t i = 0; i + 1 < in->flags.count; i += 2) {
        const char *value = in->flags.items[i + 1];

        json_array_append_new(words, json_sprintf("--%s%s%s", in->flags.items[i],
                                                  value[0] != '\0' ? "=" : "", value));
    }
    return words;
}

static void write_script(struct scripts *scripts, const char *path, const char *client)
{
    json_auto_t *call =
        json_pack("{ss so si so}", "scripts", scripts->folder, "client", doc_string(client), "pid",
                  getpid(), "flags", flag_words(scripts->in));
    SCOPED(buf) text = {0};

    buf_printf(&text, "#!/proc/%d/exe exec\n", getpid());
    doc_dump(call, &text);
    if (scripts->status == ST_OK) {
        scripts->status = file_create(path, scripts->folder, buf_span(&text), scripts->err);
    }
    /* A search of PATH would pass over a script that cannot run, and find the real client. */
    if (scripts->status == ST_OK && (chmod(path, S_IRWXU) != 0 || access(path, X_OK) != 0)) {
        scripts->status = error_set(scripts->err, ST_FAILED,
                                    "programs cannot run from %s. Set TMPDIR to a folder that is "
                                    "not mounted noexec",
                                    scripts->folder);
    }
}

static bool is_on_path(const char *program)
{
    SCOPED(strings) folders = {0};
    bool found = false;

    strings_split(&folders, getenv("PATH"), ":");
    for (size_t i = 0; !found && i < folders.count; i++) {
        SCOPED_FREE char *path = mem_printf("%s/%s", folders.items[i], program);

        found = access(path, X_OK) == 0;
    }
    return found;
}

/* Gives the path of a script for a client that Terragrunt was told to use, to free. */
static char *write_script_for_named(struct scripts *scripts, const char *client)
{
    SCOPED_FREE char *real = strchr(client, '/') != NULL ? realpath(client, NULL) : NULL;
    SCOPED_FREE char *here = realpath(".", NULL);
    SCOPED_FREE char *full =
        real != NULL && client[0] != '/' ? mem_printf("%s/%s", here, client) : mem_strdup(client);
    SCOPED_FREE char *folder = mem_printf("%s/%zu", scripts->folder, ++scripts->named_count);
    char *path = mem_printf("%s/%s", folder, basename(client));

    mkdir(folder, S_IRWXU);
    write_script(scripts, path, full);
    return path;
}

static void redirect_terragrunt(struct scripts *scripts, struct strings *words)
{
    static const char *const variables[] = {"TG_TF_PATH", "TERRAGRUNT_TFPATH"};
    const struct strings *given = &scripts->in->operands;
    bool is_value = false;

    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (variable_value(variables[i]) != NULL) {
            SCOPED_FREE char *path = write_script_for_named(scripts, variable_value(variables[i]));

            setenv(variables[i], path, true);
        }
    }
    for (size_t i = 0; i < given->count; i++) {
        const char *word = given->items[i];
        SCOPED_FREE char *flag = span_dup((struct span){word, strcspn(word, "=")});
        bool names_client = text_list_has("--tf-path,--terragrunt-tfpath", flag);
        bool has_value = names_client && strchr(word, '=') != NULL;
        int kept_len = has_value ? (int)strlen(flag) + 1 : 0;
        SCOPED_FREE char *path =
            is_value || has_value ? write_script_for_named(scripts, word + kept_len) : NULL;

        strings_printf(words, "%.*s%s", kept_len, word, path != NULL ? path : word);
        is_value = names_client && !has_value;
    }
}

static void put_clients_on_path(struct scripts *scripts)
{
    static const char *const clients[] = {"tofu", "terraform"};
    const char *earlier = variable_value("PATH");
    SCOPED_FREE char *search = mem_printf("%s:%s", scripts->folder, earlier != NULL ? earlier : "");

    /* Terragrunt chooses its client by which one is there. */
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        SCOPED_FREE char *path = mem_printf("%s/%s", scripts->folder, clients[i]);

        if (is_on_path(clients[i])) {
            write_script(scripts, path, clients[i]);
        }
    }
    setenv("PATH", search, true);
}

/* A client that is started by its full path passes the scripts by, and so every check. */
static void stop_unchecked_clients(void)
{
    for (size_t i = 0; i < COUNT_OF(stop_variables); i++) {
        const char *earlier = variable_value(stop_variables[i]);
        SCOPED_FREE char *words = mem_printf(STOP_FLAG "%s", earlier != NULL ? earlier : "");

        setenv(stop_variables[i], words, true);
    }
}

void intercept_allow_client(void)
{
    for (size_t i = 0; i < COUNT_OF(stop_variables); i++) {
        SCOPED_FREE char *words = mem_strdup(getenv(stop_variables[i]));
        char *flag = words != NULL ? strstr(words, STOP_FLAG) : NULL;

        if (flag != NULL) {
            memmove(flag, flag + strlen(STOP_FLAG), strlen(flag) - strlen(STOP_FLAG) + 1);
            setenv(stop_variables[i], words, true);
        }
    }
}

/* Prints each whole line of the notes once. Has the signature of `should_stop`. */
static bool print_new_notes(void *self)
{
    struct scripts *scripts = self;
    SCOPED_FREE char *path = mem_printf("%s/" NOTES_FILE, scripts->folder);
    SCOPED(descriptor) file = {open(path, O_RDONLY | O_CLOEXEC)};
    SCOPED(buf) text = {0};
    struct error ignored;

    if (file.fd >= 0 && lseek(file.fd, scripts->notes_offset, SEEK_SET) >= 0) {
        file_read_some(file.fd, path, SCRIPT_MAX_BYTES, &text, &ignored);
    }
    for (struct span rest = buf_span(&text), line; span_cut(&rest, '\n', &line);) {
        SCOPED_FREE char *note = span_dup(line);

        scripts->notes_offset += (off_t)line.len + 1;
        if (!strings_contain(&scripts->printed_notes, note)) {
            strings_add(&scripts->printed_notes, line);
            output_note("%s", note);
        }
    }
    return false;
}

enum status intercept_run(const struct invocation *in, int *ending, struct error *err)
{
    const char *temporary = variable_value("TMPDIR") != NULL ? variable_value("TMPDIR") : "/tmp";
    SCOPED_FREE char *pattern = mem_printf("%s" FOLDER_PREFIX "XXXXXX", temporary);
    const char *config = variable_value("TFLEDGER_CONFIG");
    SCOPED_FREE char *config_path = config != NULL ? realpath(config, NULL) : NULL;
    SCOPED(scripts) scripts = {.in = in, .err = err};
    SCOPED(strings) words = {0};

    scripts.folder = mkdtemp(pattern) != NULL ? realpath(pattern, NULL) : NULL;
    if (scripts.folder == NULL) {
        return file_failure("make a folder in", temporary, err);
    }
    /* A script's exec reads this file before it has learnt where the first one works. */
    if (config_path != NULL) {
        setenv("TFLEDGER_CONFIG", config_path, true);
    }
    redirect_terragrunt(&scripts, &words);
    put_clients_on_path(&scripts);
    stop_unchecked_clients();

    SCOPED_FREE char *notes = mem_printf("%s/" NOTES_FILE, scripts.folder);
    struct child_plan plan = {&words, ".", print_new_notes, &scripts};
    enum status status = scripts.status == ST_OK ? child_run(&plan, ending, err) : scripts.status;

    print_new_notes(&scripts);
    if (status == ST_OK && *ending == 0 && access(notes, F_OK) != 0) {
        output_note("warning: %s did not start tofu or terraform through PATH, so nothing was "
                    "checked",
                    words.items[0]);
    }
    return status;
}

/* The real client, and a version manager in front of it, must not find the scripts again. */
static void remove_from_path(const char *unwanted)
{
    SCOPED(strings) folders = {0};
    SCOPED(buf) search = {0};

    strings_split(&folders, getenv("PATH"), ":");
    for (size_t i = 0; i < folders.count; i++) {
        if (!text_equals(folders.items[i], unwanted)) {
            buf_printf(&search, "%s%s", search.len > 0 ? ":" : "", folders.items[i]);
        }
    }
    setenv("PATH", buf_text(&search), true);
}

static enum status load_first_invocation(struct intercepted *call, const json_t *flags,
                                         struct error *err)
{
    size_t count = json_array_size(flags);
    SCOPED_FREE const char **words = mem_alloc((count + 2) * sizeof(*words));
    SCOPED_FREE char *folder = mem_printf("/proc/%d/cwd", call->first_exec);

    if (chdir(folder) != 0) {
        return file_failure("change to", folder, err);
    }
    for (size_t i = 0; i < count; i++) {
        words[i] = json_string_value(json_array_get(flags, i));
    }
    words[count] = call->script;
    enum status status = arguments_parse((char *const *)words, &call->in, err);
    return status == ST_OK ? settings_load(&call->in.settings, call->in.command->groups, err)
                           : status;
}

enum status intercepted_init(struct intercepted *call, const struct invocation *in,
                             struct error *err)
{
    const char *program = in->operands.items[0];
    SCOPED(buf) text = {0};

    if (strstr(program, FOLDER_PREFIX) == NULL ||
        file_read(program, SCRIPT_MAX_BYTES, &text, err) != ST_OK ||
        !span_starts_with(buf_span(&text), "#!/proc/")) {
        return ST_ABSENT;
    }
    json_auto_t *first = doc_parse(span_of(strchr(text.data, '\n')));
    const char *scripts = doc_text(first, "scripts", "");
    SCOPED_FREE char *notes = mem_printf("%s/" NOTES_FILE, scripts);

    call->script = mem_strdup(program);
    call->folder = realpath(".", NULL);
    call->first_exec = (pid_t)doc_number(first, "pid", 0);
    if (call->folder == NULL) {
        return file_failure("find", "the working folder", err);
    }
    strings_add(&call->words, span_of(doc_text(first, "client", "")));
    for (size_t i = 1; i < in->operands.count; i++) {
        strings_add(&call->words, span_of(in->operands.items[i]));
    }
    call->notes = fopen(notes, "ae");
    if (call->notes == NULL) {
        return file_failure("open", notes, err);
    }
    remove_from_path(scripts);
    invocation_init(&call->in, in->command);
    return load_first_invocation(call, json_object_get(first, "flags"), err);
}

void intercepted_release(struct intercepted *call)
{
    if (call->notes != NULL) {
        fclose(call->notes);
    }
    free(call->script);
    free(call->folder);
    strings_release(&call->words);
    invocation_release(&call->in);
}
