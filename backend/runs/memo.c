/* A node's memos, and the failures that go to its log in place of a caller. */
#include <inttypes.h>
#include <string.h>

#include "backend/runs/internal.h"
#include "base/cache.h"

enum {
    LOG_FAILURE_EVERY_MS = 60 * 1000
};

static char *memo_name(struct memo_key key)
{
    return mem_printf("%s %" PRId64 " %s", key.topic, key.number, key.name->text);
}

bool memo_get(struct runs *runs, struct memo_key key, struct memo *memo)
{
    SCOPED_FREE char *name = memo_name(key);
    SCOPED(buf) value = {0};

    if (!cache_get(runs->memos, name, &value)) {
        return false;
    }
    memcpy(memo, value.data, sizeof(*memo));
    return true;
}

void memo_put(struct runs *runs, struct memo_key key, struct memo memo)
{
    SCOPED_FREE char *name = memo_name(key);

    cache_put(runs->memos, name, (struct span){(const char *)&memo, sizeof(memo)});
}

void runs_log_failure(struct runs *runs, const struct name *name, const struct error *err)
{
    struct memo_key key = {"failure", name, 0};
    struct memo last;
    int64_t now_ms = clock_steady_ms(runs->clock);

    if (!memo_get(runs, key, &last) || now_ms - last.steady_ms >= LOG_FAILURE_EVERY_MS) {
        memo_put(runs, key, (struct memo){.steady_ms = now_ms});
        log_message(runs->log, LOG_LEVEL_WARNING, "runs", "look after the runs%s%s: %s",
                    name->text[0] != '\0' ? " of " : "", name->text, err->message);
    }
}

enum status runs_hide_fault(struct runs *runs, enum status status, struct error *err)
{
    log_message(runs->log, LOG_LEVEL_ERROR, "runs", "%s", err->message);
    return error_set(err, status == ST_REFUSED ? ST_UNAVAILABLE : status,
                     "the secret cannot be checked for now. Try again; the server's log has the "
                     "cause");
}
