/* A settings file loads with every required key, or is refused by its name. Its rules are run too.
 */
#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/auth/oidc/rule.h"
#include "base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_section(const struct section *section)
{
    for (size_t i = 0; i < section->kind->key_count; i++) {
        const struct section_key *key = &section->kind->keys[i];

        assert(!key->required || section_value(section, key->name)->line > section->line);
    }
}

static void run_rules(const struct settings *settings)
{
    json_auto_t *claims = json_pack("{ss s[ss]}", "repository", "acme/app", "groups", "a", "b");
    SCOPED(grants) grants = {0};
    struct error err;

    for (const struct section *rule = section_next(settings, "rule", NULL); rule != NULL;
         rule = section_next(settings, "rule", rule)) {
        if (rule_check(rule, &err) == ST_OK) {
            rule_apply(rule, claims, &grants);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(descriptor) file = {memfd_create("settings", 0)};
    SCOPED_FREE char *path = mem_printf("/proc/self/fd/%d", file.fd);
    SCOPED(settings) settings = {0};
    struct error err;
    ssize_t written = write(file.fd, data, size);

    assert(written == (ssize_t)size);
    settings_init(&settings);
    settings_set(&settings, setting_find("config"), SOURCE_FLAG, path, &err);
    if (settings_load(&settings, 0, &err) != ST_OK) {
        assert(span_starts_with(span_of(err.message), path));
        return 0;
    }
    for (const struct section *section = settings.sections; section != NULL;
         section = section->next) {
        check_section(section);
    }
    run_rules(&settings);
    return 0;
}
