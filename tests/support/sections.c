#include "tests/support/sections.h"

#include <stdio.h>

#include "base/mem.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

void sections_load(struct settings *settings, const char *text)
{
    char *folder = scratch_new();
    SCOPED_FREE char *path = mem_printf("%s/test.ini", folder);
    FILE *file = mem_check(fopen(path, "w"));
    struct error err;

    fputs(text, file);
    assert_int_equal(fclose(file), 0);
    settings_init(settings);
    settings->config.text = mem_strdup(path);
    settings->config.source = SOURCE_FLAG;

    enum status status = settings_load(settings, FOR_SERVER, &err);
    scratch_free(folder);
    if (status != ST_OK) {
        fail_msg("%s", err.message);
    }
}
