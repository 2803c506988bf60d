#include "settings/home.h"

enum status home_add_path(struct buf *out, const char *leaf, const char *flag, struct error *err)
{
    const char *data = getenv("XDG_DATA_HOME");
    const char *home = getenv("HOME");

    /* The XDG specification has a relative path ignored. */
    if (data != NULL && data[0] == '/') {
        buf_printf(out, "%s/tfledger/%s", data, leaf);
    } else if (home != NULL && home[0] == '/') {
        buf_printf(out, "%s/.local/share/tfledger/%s", home, leaf);
    } else {
        return error_set(err, ST_INVALID,
                         "neither XDG_DATA_HOME nor HOME names a folder; set one, or pass %s",
                         flag);
    }
    return ST_OK;
}
