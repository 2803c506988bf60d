#include "backend/cloud/ids.h"

#include <string.h>

enum status cloud_name_of(const char *org, const char *workspace, struct name *name,
                          struct error *err)
{
    SCOPED_FREE char *text = mem_printf("%s/%s/", org, workspace);

    if (strchr(workspace, '/') != NULL) {
        return error_refuse(err, CAUSE_BAD_NAME,
                            "a workspace's name cannot have a slash. Use a dash in its place");
    }
    return name_parse(text, name, err);
}

enum status cloud_locate(struct exchange *exchange, const struct route *route, struct error *err)
{
    int64_t number = 0;

    (void)route;
    if (exchange->id[0] == '\0') {
        return ST_OK;
    }
    return exchange->org[0] != '\0'
               ? cloud_name_of(exchange->org, exchange->id, &exchange->name, err)
               : cloud_id_parse(exchange->id, NULL, &number, &exchange->name, err);
}
