#include "backend/store/aws/keys.h"

#include <string.h>

#include "base/text.h"

enum {
    WORD_MAX_BYTES = 39,  /* An AWS secret has 40. */
    TEXT_MAX_BYTES = 900, /* A denial names a role, a resource and a policy. */
};

static bool is_usable(const char *text)
{
    return span_of(text).len > 0 && text_is_plain(span_of(text));
}

bool aws_keys_set(struct aws_keys *keys, const char *id, const char *secret, const char *token,
                  int64_t expires_ms)
{
    bool has_token = span_of(token).len > 0;

    if (!is_usable(id) || !is_usable(secret) || (has_token && !is_usable(token))) {
        return false;
    }
    aws_keys_release(keys);
    *keys = (struct aws_keys){mem_strdup(id), mem_strdup(secret),
                              has_token ? mem_strdup(token) : NULL, expires_ms};
    return true;
}

void aws_keys_release(struct aws_keys *keys)
{
    free(keys->id);
    free(keys->secret);
    free(keys->token);
    *keys = (struct aws_keys){0};
}

static bool holds(struct span word, const char *part)
{
    return part != NULL && memmem(word.data, word.len, part, strlen(part)) != NULL;
}

/* An ARN is long too, but is no secret, and says who was denied what. */
static bool may_be_secret(struct span word)
{
    struct span unquoted = span_slice(word, word.data[0] == '"' || word.data[0] == '\'', SIZE_MAX);

    return word.len > WORD_MAX_BYTES &&
           !(span_starts_with(unquoted, "arn:") && word.len <= TEXT_MAX_BYTES);
}

void aws_keys_add_redacted(struct buf *out, const struct aws_keys *keys, const char *text)
{
    static const char spaces[] = " \t\r\n";
    size_t start = out->len;

    for (text += strspn(text, spaces); *text != '\0'; text += strspn(text, spaces)) {
        struct span word = {text, strcspn(text, spaces)};
        bool hidden = may_be_secret(word) || holds(word, keys->id) || holds(word, keys->secret) ||
                      holds(word, keys->token);

        if (out->len - start > TEXT_MAX_BYTES) {
            buf_add_text(out, "...");
            return;
        }
        buf_add_text(out, out->len > start ? " " : "");
        text_add_printable(out, hidden ? SPAN("[hidden]") : word);
        text += word.len;
    }
}
