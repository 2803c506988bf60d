#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/source_probe.h"
#include "tests/support/unit.h"

static void put(struct probe *probe, const char *name, const char *text, time_t time_s)
{
    SCOPED_FREE char *path = mem_printf("%s/root/%s", probe->folder, name);
    SCOPED_FREE char *folder = file_folder(path);
    struct timespec times[2] = {{time_s, 0}, {time_s, 0}};

    assert_int_equal(folder_make(folder, &probe->err), ST_OK);
    assert_int_equal(file_replace(path, probe->folder, span_of(text), &probe->err), ST_OK);
    assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
}

static void finds_states_backups_and_workspaces(void **state)
{
    struct probe *probe = *state;
    SCOPED_FREE char *loop = mem_printf("%s/root/a/loop", probe->folder);

    put(probe, "terraform.tfstate", "top", 60);
    put(probe, "a/b/terraform.tfstate", "new", 1);
    put(probe, "a/b/terraform.tfstate.backup", "middle", 20);
    put(probe, "a/b/terraform.tfstate.1700000000.backup", "old", 10);
    put(probe, "a/b/terraform.tfstate.1700000001.backup", "new", 15);
    put(probe, "a/b/terraform.tfstate.d/dev/terraform.tfstate", "dev", 1);
    put(probe, "a/b/.terraform/terraform.tfstate", "settings", 1);
    assert_int_equal(symlink("..", loop), 0);

    assert_string_equal(
        probe_read(probe, "%s/root", probe->folder),
        "root: top\na/loop: passed over: it is a link to another folder of this tree\n"
        "a/b: old middle new\na/b/dev[dev]: dev\n");
    assert_contains(buf_text(&probe->details), "1970-01-01T00:01:00.000Z");
    assert_string_equal(probe_read(probe, "%s/root/a/b/terraform.tfstate.d/dev/", probe->folder),
                        "b/dev[dev]: dev\n");
}

static void reports_a_state_file_of_another_name(void **state)
{
    struct probe *probe = *state;

    put(probe, "a/other.tfstate", "other", 1);
    put(probe, "a/other.tfstate.backup", "older", 1);
    assert_contains(probe_read(probe, "%s/root", probe->folder),
                    "a/other.tfstate: left: only files named");
    assert_null(strstr(buf_text(&probe->told), "backup"));
}

static void reports_a_link_that_leads_out_of_the_tree(void **state)
{
    struct probe *probe = *state;
    SCOPED_FREE char *link = mem_printf("%s/root/a/linked", probe->folder);

    put(probe, "a/main.tf", "", 1);
    put(probe, "ab/terraform.tfstate", "outside", 1);
    assert_int_equal(symlink("../ab", link), 0);
    assert_contains(probe_read(probe, "%s/root/a", probe->folder),
                    "linked: left: it is a link to a folder outside");
}

static void leaves_a_state_only_while_its_lock_is_live(void **state)
{
    struct probe *probe = *state;
    SCOPED_FREE char *path = mem_printf("%s/root/terraform.tfstate", probe->folder);
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

    put(probe, "terraform.tfstate", "one", 1);
    put(probe, ".terraform.tfstate.lock.info", "{}", 1);
    SCOPED(descriptor) client = {open(path, O_RDWR | O_CLOEXEC)};
    assert_int_equal(fcntl(client.fd, F_SETLK, &lock), 0);
    assert_contains(probe_read(probe, "%s/root", probe->folder), "root: left: a client has locked");
    descriptor_release(&client);
    assert_string_equal(probe_read(probe, "%s/root", probe->folder), "root: one\n");
}

static void never_takes_a_backup_for_an_emptied_state(void **state)
{
    struct probe *probe = *state;

    put(probe, "terraform.tfstate.backup", "old", 1);
    assert_contains(probe_read(probe, "%s/root", probe->folder), "left: it is missing, beside a");
    put(probe, "terraform.tfstate", "", 2);
    assert_contains(probe_read(probe, "%s/root", probe->folder), "left: it is empty, beside a");
}

static void explains_what_is_no_folder(void **state)
{
    struct probe *probe = *state;

    put(probe, "terraform.tfstate", "one", 1);
    assert_contains(probe_read(probe, "%s/root/terraform.tfstate", probe->folder),
                    "tfledger import NAME FILE");
    assert_contains(probe_read(probe, "%s/typo", probe->folder), "failed: cannot open the folder");
    assert_contains(probe_read(probe, "gs://bucket"), "failed: SOURCE must be");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        probe_test(finds_states_backups_and_workspaces),
        probe_test(reports_a_state_file_of_another_name),
        probe_test(reports_a_link_that_leads_out_of_the_tree),
        probe_test(leaves_a_state_only_while_its_lock_is_live),
        probe_test(never_takes_a_backup_for_an_emptied_state),
        probe_test(explains_what_is_no_folder),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
