#include "base/revision.h"

#include "base/digest.h"
#include "base/text.h"

struct revision revision_of(const json_t *content)
{
    struct revision revision = {"none"};

    if (content != NULL) {
        SCOPED_FREE char *text =
            mem_check(json_dumps(content, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY));

        text_copy(revision.text, sizeof(revision.text),
                  sha256_to_hex(sha256_of(span_of(text))).text);
    }
    return revision;
}

enum status revision_check(const char *seen, struct revision current, const char *what,
                           struct error *err)
{
    if (seen == NULL || text_equals(seen, current.text)) {
        return ST_OK;
    }
    return error_refuse(err, CAUSE_CHANGED,
                        "%s has changed since it was shown to you, so nothing was done. Look at it "
                        "again, and repeat this if it is still right",
                        what);
}
