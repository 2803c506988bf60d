#include "tests/support/site_resources.h"

#include <inttypes.h>

#include "tests/support/unit.h"

/* Takes a second, which also makes the serial rise. */
static void put(struct site *site, const char *target, const char *members)
{
    site->time.now_ms += 1000;
    SCOPED_FREE char *state = mem_printf("{\"serial\":%" PRId64 ",\"lineage\":\"l\",%s}",
                                         (int64_t)site->time.now_ms, members);

    assert_int_equal(site_call(site, "POST", target, state), 200);
}

void site_put_resources(struct site *site, const char *target, const char *resources)
{
    SCOPED_FREE char *words = mem_strdup(resources);
    SCOPED(buf) members = {0};
    char *rest = NULL;

    buf_add_text(&members, "\"version\":4,\"resources\":[");
    for (char *word = strtok_r(words, " ", &rest); word != NULL;
         word = strtok_r(NULL, " ", &rest)) {
        const char *separator = word == words ? "" : ",";
        const char *name = strsep(&word, "=");
        const char *id = strsep(&word, "+");

        buf_printf(&members,
                   "%s{%s\"mode\":\"managed\",\"type\":\"aws_instance\",\"name\":\"%s\","
                   "\"provider\":\"provider[\\\"example/cloud\\\"]\",\"instances\":[{"
                   "\"attributes\":{\"id\":\"%s\",\"arn\":\"arn:%s\",\"name\":\"hidden-%s\","
                   "\"password\":\"" SITE_PASSWORD "\",\"more\":\"%s\"},"
                   "\"sensitive_attributes\":[[{\"type\":\"get_attr\",\"value\":\"name\"}]]}]}",
                   separator, name[0] == 'm' ? "\"module\":\"module.m\"," : "", name, id, id, id,
                   word == NULL ? "" : word);
    }
    buf_add_char(&members, ']');
    put(site, target, members.data);
}

void site_put_opaque(struct site *site, const char *target)
{
    put(site, target, "\"encrypted_data\":\"AAAA\",\"encryption_version\":\"v0\"");
}
