/* A copy is at CACHE/A/B, or below that. A is the SHA-1 of the unit's path and B that of its
 * source, both in base64url. CACHE is the unit's .terragrunt-cache, unless it was set. */
#include "cli/exec/terragrunt.h"

#include <fts.h>
#include <openssl/sha.h>
#include <string.h>

#include "base/text.h"
#include "cli/exec/git.h"

#define DEFAULT_CACHE "/.terragrunt-cache/"

/* Gives the first such A in the path. */
static bool find_unit_digest(const char *folder, struct buf *digest)
{
    size_t run = 0;

    for (struct span rest = span_of(folder), segment; rest.len > 0 && run < 2;) {
        SCOPED(buf) bytes = {0};

        span_cut(&rest, '/', &segment);
        bool is_digest =
            text_add_base64url_decoded(&bytes, segment) && bytes.len == SHA_DIGEST_LENGTH;
        run = is_digest ? run + 1 : 0;
        if (run == 1) {
            buf_move(digest, &bytes);
        }
    }
    return run == 2;
}

static bool has_digest(const char *path, struct span digest)
{
    unsigned char sha1[SHA_DIGEST_LENGTH];

    SHA1((const unsigned char *)path, strlen(path), sha1);
    return span_equals(digest, (struct span){(const char *)sha1, sizeof(sha1)});
}

static char *search_for_unit(char *top, struct span digest)
{
    FTS *walk = mem_check(fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
    char *unit = NULL;

    for (FTSENT *entry; unit == NULL && (entry = fts_read(walk)) != NULL;) {
        if (entry->fts_info != FTS_D) {
            continue;
        }
        if (has_digest(entry->fts_path, digest)) {
            unit = mem_strdup(entry->fts_path);
        } else if (text_list_has(".git,.terraform,.terragrunt-cache", entry->fts_name)) {
            fts_set(walk, entry, FTS_SKIP);
        }
    }
    fts_close(walk);
    return unit;
}

char *terragrunt_unit_of(const char *folder)
{
    const char *cache = strstr(folder, DEFAULT_CACHE);
    SCOPED_FREE char *beside =
        cache != NULL ? span_dup((struct span){folder, (size_t)(cache - folder)}) : NULL;
    SCOPED(buf) digest = {0};

    if (!find_unit_digest(folder, &digest)) {
        return mem_strdup(beside != NULL ? beside : folder);
    }
    if (beside != NULL && has_digest(beside, buf_span(&digest))) {
        return mem_strdup(beside);
    }
    SCOPED_FREE char *here = realpath(".", NULL);
    SCOPED_FREE char *root = here != NULL ? git_root_of(here) : NULL;
    char *top = root != NULL ? root : here;
    char *unit = top != NULL ? search_for_unit(top, buf_span(&digest)) : NULL;

    /* Terragrunt may have reached the unit through a link, and hashed that path. */
    return unit != NULL ? unit : mem_strdup(beside);
}
