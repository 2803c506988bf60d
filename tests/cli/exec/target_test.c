#include <unistd.h>

#include "backend/ledger/records/context.h"
#include "base/file.h"
#include "cli/exec/origin.h"
#include "cli/exec/target.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

#define BLOCK(name) "terraform {\n backend \"http\" { address = \"http://h/state/" name "\" }\n}\n"
#define SAVED(type, config) "{\"backend\":{\"type\":\"" type "\",\"config\":" config "}}"

static int enter_scratch(void **state)
{
    static const char *const kept[] = {"TMPDIR", "CMOCKA_MESSAGE_OUTPUT"};
    const char *values[] = {getenv(kept[0]), getenv(kept[1])};

    *state = scratch_new();
    clearenv();
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (values[i] != NULL) {
            setenv(kept[i], values[i], true);
        }
    }
    return chdir(*state);
}

static int leave_scratch(void **state)
{
    scratch_free(*state);
    return chdir("/");
}

static void put_file(const char *path, const char *text)
{
    SCOPED_FREE char *folder = file_folder(path);
    struct error err;

    assert_int_equal(folder_make(folder, &err), ST_OK);
    assert_int_equal(file_replace(path, folder, span_of(text), &err), ST_OK);
}

static void read_line(struct command_line *line, const char *command)
{
    SCOPED(strings) words = {0};

    strings_split(&words, command, " ");
    command_line_init(line, &words, ".");
}

/* `expected` is part of "[NAME] RECIPIENT...", or of the message. */
static void assert_target(const char *command, const char *expected)
{
    SCOPED(command_line) line = {0};
    SCOPED(backend) backend = {0};
    SCOPED(target) target = {0};
    SCOPED(buf) found = {0};
    struct error err;

    read_line(&line, command);
    backend_find(&backend, &line, &(struct saved_plan){0});
    if (target_find(&target, &backend, &err) != ST_OK) {
        assert_contains(err.message, expected);
        return;
    }
    buf_printf(&found, "[%s]", target.name.text);
    for (size_t i = 0; i < target.recipients.count; i++) {
        buf_printf(&found, " %s", target.recipients.items[i]);
    }
    assert_contains(found.data, expected);
}

static void block_is_found_among_text_that_looks_like_one(void **state)
{
    (void)state;
    put_file("main.tf", "\xef\xbb\xbflocals {\r\n a = <<-END\r\n }\r\n" BLOCK(
                            "heredoc") "  END\r\n"
                                       " b = \"${f(\"}\", { x = \"\\\"{\" })} $${ # \"\n c = [\n { "
                                       "d = 1 }, # }\n]\n}\n" BLOCK("prod/a%20b") "/*\n" BLOCK(
                                           "comment") "*/\n"
                                                      "data \"terraform_remote_state\" \"x\" { "
                                                      "backend = \"http\" }\n");
    put_file(".#main.tf", BLOCK("editor"));
    put_file("main.tf.bak", BLOCK("backup"));
    assert_target("terraform init", "[prod/a b] http://h");
    assert_target("terraform plan", "[prod/a b] http://h");
}

static void overrides_json_and_tofu_files_count_as_for_the_client(void **state)
{
    (void)state;
    put_file("z.tf.json", "{\"terraform\":[{},{\"backend\":{\"http\":[{\"address\":"
                          "\"http://h/state/json\"}]}}]}");
    assert_target("terraform init", "[json]");
    put_file("a_override.tf", BLOCK("override"));
    put_file("a_override.tofu", BLOCK("tofu"));
    assert_target("terraform init", "[override]");
    assert_target("/opt/tofu-1.9 init", "[tofu]");
}

static void empty_block_is_filled_by_variables_and_backend_config(void **state)
{
    (void)state;
    put_file("app/main.tf", "terraform {\n backend \"http\" {}\n}");
    put_file("app/b.hcl", "address = \"https://u:secret@h:443/tf/state/file/?version=3\"\n");
    assert_target("tofu -chdir=app init", "has no address");
    setenv("TF_HTTP_ADDRESS", "http://h/state/variable", true);
    assert_target("tofu -chdir=app init", "[variable]");
    assert_target("tofu -chdir=app init -backend-config b.hcl", "[file] https://h/tf");
    setenv("TF_CLI_ARGS_init", "'-backend-config=address=http://h/state/args'", true);
    assert_target("tofu -chdir=app init", "[args]");
    assert_target("tofu -chdir=app init --backend-config=address=http://h/state/flag", "[flag]");
}

static void what_init_saved_counts_afterwards(void **state)
{
    (void)state;
    put_file("main.tf", "terraform {\n backend \"http\" {}\n}");
    put_file("data/terraform.tfstate", SAVED("http", "{\"address\":\"http://old/state/saved\"}"));
    setenv("TF_HTTP_ADDRESS", "http://h/state/variable", true);
    assert_target("tofu apply", "[variable]");
    setenv("TF_DATA_DIR", "data", true);
    assert_target("tofu apply", "[saved]");
    assert_target("tofu init", "[saved]");
    assert_target("tofu init -reconfigure", "[variable]");
    assert_target("tofu init -migrate-state", "[variable] http://h http://old");
}

static void expression_is_not_guessed_at(void **state)
{
    (void)state;
    setenv("TF_HTTP_ADDRESS", "http://h/state/variable", true);
    put_file("main.tf", BLOCK("${var.env}"));
    assert_target("tofu init", "is an expression");
}

static void workspace_is_named_selected_or_prefixed(void **state)
{
    (void)state;
    put_file("main.tf", "terraform {\n cloud {\n workspaces { tags = [\"a\"] }\n }\n}");
    assert_target("tofu init", "HCP Terraform");
    setenv("TF_CLOUD_HOSTNAME", "h:8443", true);
    setenv("TF_CLOUD_ORGANIZATION", "acme", true);
    assert_target("tofu init", "[] https://h:8443");
    put_file(".terraform/environment", "dev");
    assert_target("tofu plan", "[acme/dev]");
    setenv("TF_WORKSPACE", "prod", true);
    assert_target("tofu plan", "[acme/prod]");
    put_file(".terraform/terraform.tfstate",
             SAVED("remote", "{\"hostname\":\"r\",\"organization\":\"o\","
                             "\"workspaces\":{\"name\":null,\"prefix\":\"app-\"}}"));
    assert_target("tofu plan", "[o/app-prod] https://r");
}

static bool destroys(const char *command)
{
    SCOPED(command_line) line = {0};

    read_line(&line, command);
    return command_line_destroys(&line);
}

static void destroy_is_known_in_each_spelling(void **state)
{
    (void)state;
    assert_true(destroys("tofu -chdir=x destroy"));
    assert_true(destroys("tofu apply -auto-approve --destroy=true"));
    assert_false(destroys("tofu apply -destroy=false"));
    assert_false(destroys("tofu apply -var -destroy"));
    assert_false(destroys("tofu plan -destroy"));
    setenv("TF_CLI_ARGS_apply", "-destroy", true);
    assert_true(destroys("tofu apply"));
}

static void saved_plan_is_found_after_two_dashes(void **state)
{
    SCOPED(command_line) line = {0};

    (void)state;
    read_line(&line, "tofu apply -parallelism 2 -- destroy.plan");

    SCOPED_FREE char *path = command_line_saved_plan(&line);
    assert_string_equal(path, "./destroy.plan");
}

static void lock_address_must_name_the_same_state(void **state)
{
    (void)state;
    put_file("main.tf", BLOCK("prod/web"));
    setenv("TF_HTTP_LOCK_ADDRESS", "http://h/state/prod/web/lock", true);
    setenv("TF_HTTP_UNLOCK_ADDRESS", "http://h/state/prod%2Fweb/", true);
    assert_target("tofu apply", "[prod/web]");
    setenv("TF_HTTP_LOCK_ADDRESS", "http://h/state/prod/network", true);
    assert_target("tofu apply", "lock_address names prod/network, but its address names prod/web");
}

static void repository_has_no_user_password_or_port(void **state)
{
    static const char *const remotes[] = {
        "https://git.example/acme/infra",
        "git@git.example:acme/infra.git",
        "ssh://git@git.example:2222/acme/infra.git/",
        "https://ann:p@ss/w#rd@git.example/acme/infra.git",
        "https://token@git.example/acme/infra.git?private_token=secret",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(remotes); i++) {
        SCOPED_FREE char *typed = mem_printf("%s//db", remotes[i]);
        SCOPED_FREE char *stack = stack_normalize(typed);

        assert_string_equal(stack, "git.example/acme/infra//db");
    }
}

static void ci_variables_serve_where_git_cannot(void **state)
{
    SCOPED(origin) outside = {0};
    SCOPED(origin) origin = {0};

    (void)state;
    setenv("JENKINS_URL", "https://ci.example", true);
    setenv("GIT_URL", "https://ann:secret@git.example/acme/infra.git", true);
    setenv("GIT_COMMIT", "3f9c2e1", true);
    setenv("GIT_BRANCH", "refs/heads/main", true);
    setenv("BUILD_URL", "https://ann:secret@ci.example/job/7", true);
    origin_read(&outside, "/");
    assert_null(outside.stack);
    put_file(".git", "unreadable");
    put_file("prod/db/.terragrunt-cache/123/main.tf", "");
    origin_read(&origin, "prod/db/.terragrunt-cache/123");
    assert_string_equal(origin.stack, "git.example/acme/infra//prod/db");
    assert_string_equal(origin.commit, "3f9c2e1");
    assert_string_equal(origin.branch, "main");
    assert_string_equal(origin.job, "https://ci.example/job/7");
}

#define folder_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void)
{
    const struct CMUnitTest tests[] = {
        folder_test(block_is_found_among_text_that_looks_like_one),
        folder_test(overrides_json_and_tofu_files_count_as_for_the_client),
        folder_test(empty_block_is_filled_by_variables_and_backend_config),
        folder_test(what_init_saved_counts_afterwards),
        folder_test(expression_is_not_guessed_at),
        folder_test(workspace_is_named_selected_or_prefixed),
        folder_test(destroy_is_known_in_each_spelling),
        folder_test(saved_plan_is_found_after_two_dashes),
        folder_test(lock_address_must_name_the_same_state),
        folder_test(repository_has_no_user_password_or_port),
        folder_test(ci_variables_serve_where_git_cannot),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
