#include "settings/variable_name.h"

#include <ctype.h>

#include "base/text.h"

enum {
    NAME_MAX_BYTES = 200
};

enum status variable_name_check(const char *name, bool is_environment, struct error *err)
{
    struct span text = span_of(name);
    bool valid = text.len > 0 && text.len <= NAME_MAX_BYTES && text_is_plain(text);

    for (size_t i = 0; valid && i < text.len; i++) {
        unsigned char byte = (unsigned char)text.data[i];

        /* Terraform's identifiers may have letters of any script. */
        valid = isalpha(byte) || byte == '_' || (i > 0 && isdigit(byte)) ||
                (!is_environment && (byte >= 0x80 || (i > 0 && byte == '-')));
    }
    return valid ? ST_OK
                 : error_set(err, ST_INVALID,
                             "its key must be an identifier: up to %d letters, digits%s "
                             "underscores, starting with a letter or an underscore",
                             NAME_MAX_BYTES, is_environment ? " and" : ", dashes and");
}
