#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "server/memory.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

#define MIB (INT64_C(1) << 20)

static void put(const char *root, const char *folder, const char *name, const char *text)
{
    SCOPED_FREE char *parent = mem_printf("%s/%s", root, folder);
    SCOPED_FREE char *path = mem_printf("%s/%s", parent, name);
    struct error err;

    assert_int_equal(folder_make(parent, &err), ST_OK);
    FILE *file = mem_check(fopen(path, "w"));
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static void the_lowest_limit_of_any_cgroup_above_or_the_setting_counts(void **state)
{
    struct settings settings = {0};
    char *root = scratch_new();

    (void)state;
    assert_string_equal(memory_limit_find(&settings, root).origin, "machine");

    put(root, "proc/self", "cgroup", "0::/pods/one\n");
    put(root, "sys/fs/cgroup/pods/one", "memory.max", "max\n");
    assert_string_equal(memory_limit_find(&settings, root).origin, "machine");
    put(root, "sys/fs/cgroup/pods", "memory.max", "268435456\n");
    assert_int_equal(memory_limit_find(&settings, root).bytes, 256 * MIB);

    /* Version 1, in a container that has its own group mounted as the root. */
    put(root, "proc/self", "cgroup", "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n");
    put(root, "sys/fs/cgroup/memory", "memory.limit_in_bytes", "134217728\n");
    assert_int_equal(memory_limit_find(&settings, root).bytes, 128 * MIB);

    settings.memory_limit.number = 200 * MIB;
    assert_string_equal(memory_limit_find(&settings, root).origin, "cgroup");
    settings.memory_limit.number = 100 * MIB;
    assert_int_equal(memory_limit_find(&settings, root).bytes, 100 * MIB);
    scratch_free(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lowest_limit_of_any_cgroup_above_or_the_setting_counts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
