#include "cli/exec/command_line.h"

#include <string.h>

#include "base/text.h"

#define FLAGS_WITH_VALUE                                                                           \
    "backend-config,backup,exclude,exclude-file,from-module,lock-timeout,parallelism,plugin-dir,"  \
    "replace,state,state-out,target,target-file,var,var-file"
#define COMMANDS_THAT_LOCK                                                                         \
    "apply,console,destroy,import,plan,refresh,state mv,state push,state replace-provider,state "  \
    "rm,taint,"                                                                                    \
    "untaint"
#define COMMANDS_WITHOUT_STATE "fmt,get,login,logout,metadata,modules,test,validate,version"

bool program_is_client(const char *program)
{
    static const char *const clients[] = {"tofu", "terraform"};
    const char *name = basename(program);

    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        if (span_starts_with(span_of(name), clients[i])) {
            const char *version = name + strlen(clients[i]);

            return version[strspn(version, "-_.v0123456789")] == '\0';
        }
    }
    return false;
}

/* Splits a variable into words as a shell would, which the clients do too. */
static void add_variable_words(struct strings *words, const char *variable)
{
    SCOPED(buf) word = {0};
    const char *text = getenv(variable);
    char quote = '\0';

    for (const char *at = text != NULL ? text : ""; *at != '\0'; at++) {
        if (*at == '\\' && quote != '\'' && at[1] != '\0') {
            buf_add_char(&word, *++at);
        } else if (*at == quote) {
            quote = '\0';
        } else if (quote == '\0' && (*at == '"' || *at == '\'')) {
            quote = *at;
        } else if (quote != '\0' || strchr(" \t\r\n", *at) == NULL) {
            buf_add_char(&word, *at);
        } else if (word.len > 0) {
            strings_add(words, buf_span(&word));
            buf_truncate(&word, 0);
        }
    }
    if (word.len > 0) {
        strings_add(words, buf_span(&word));
    }
}

char *command_line_path(const struct command_line *line, const char *path)
{
    return path[0] == '/' ? mem_strdup(path) : mem_printf("%s/%s", line->folder, path);
}

void command_line_init(struct command_line *line, const struct strings *words, const char *folder)
{
    SCOPED(buf) command = {0};
    size_t next = 1;

    *line = (struct command_line){.is_tofu =
                                      span_starts_with(span_of(basename(words->items[0])), "tofu"),
                                  .folder = mem_strdup(folder)};
    for (; next < words->count && words->items[next][0] == '-'; next++) {
        if (span_starts_with(span_of(words->items[next]), "-chdir=")) {
            char *changed = command_line_path(line, words->items[next] + strlen("-chdir="));

            free(line->folder);
            line->folder = changed;
        } else {
            strings_add(&line->words, span_of(words->items[next]));
        }
    }
    if (next < words->count) {
        buf_add_text(&command, words->items[next++]);
    }
    if (next < words->count && text_list_has("state,workspace", buf_text(&command))) {
        buf_printf(&command, " %s", words->items[next++]);
    }
    line->command = mem_strdup(buf_text(&command));

    SCOPED_FREE char *variable = mem_printf("TF_CLI_ARGS_%s", line->command);
    add_variable_words(&line->words, variable);
    add_variable_words(&line->words, "TF_CLI_ARGS");
    for (; next < words->count; next++) {
        strings_add(&line->words, span_of(words->items[next]));
    }
}

void command_line_release(struct command_line *line)
{
    free(line->folder);
    free(line->command);
    strings_release(&line->words);
}

void command_line_values(const struct command_line *line, const char *wanted,
                         struct strings *values)
{
    for (size_t i = 0; i < line->words.count; i++) {
        const char *word = line->words.items[i];

        if (text_equals(word, "--")) {
            continue;
        }
        struct span value = span_of(word + strspn(word, "-"));
        struct span front = SPAN("");
        bool is_complete = word[0] != '-' || span_cut(&value, '=', &front);
        SCOPED_FREE char *name = span_dup(front);

        if (!is_complete) {
            bool has_value = text_list_has(FLAGS_WITH_VALUE, name) && i + 1 < line->words.count;

            value = span_of(has_value ? line->words.items[++i] : "true");
        }
        if (text_equals(name, wanted) && value.len > 0) {
            strings_add(values, value);
        }
    }
}

bool command_line_has(const struct command_line *line, const char *name)
{
    SCOPED(strings) values = {0};

    command_line_values(line, name, &values);
    return values.count > 0 && strchr("fF0", values.items[values.count - 1][0]) == NULL;
}

char *command_line_saved_plan(const struct command_line *line)
{
    SCOPED(strings) operands = {0};

    command_line_values(line, "", &operands);
    return text_equals(line->command, "apply") && operands.count > 0
               ? command_line_path(line, operands.items[0])
               : NULL;
}

bool command_line_uses_state(const struct command_line *line)
{
    return line->command[0] != '\0' && !text_list_has(COMMANDS_WITHOUT_STATE, line->command) &&
           !command_line_has(line, "help") && !command_line_has(line, "h");
}

bool command_line_migrates(const struct command_line *line)
{
    return text_equals(line->command, "init") &&
           (command_line_has(line, "migrate-state") || command_line_has(line, "force-copy"));
}

bool command_line_locks(const struct command_line *line)
{
    return command_line_uses_state(line) &&
           (text_list_has(COMMANDS_THAT_LOCK, line->command) || command_line_migrates(line));
}

static bool skips_lock(const struct command_line *line)
{
    SCOPED(strings) lock = {0};

    command_line_values(line, "lock", &lock);
    return lock.count > 0 && !command_line_has(line, "lock");
}

bool command_line_only_reads(const struct command_line *line)
{
    return text_list_has("console,plan", line->command) && skips_lock(line);
}

bool command_line_waits_for_lock(const struct command_line *line)
{
    SCOPED(strings) timeout = {0};

    command_line_values(line, "lock-timeout", &timeout);
    return timeout.count > 0 && !skips_lock(line);
}

bool command_line_destroys(const struct command_line *line)
{
    return text_equals(line->command, "destroy") ||
           (text_equals(line->command, "apply") && command_line_has(line, "destroy"));
}
