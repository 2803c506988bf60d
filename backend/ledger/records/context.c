#include "backend/ledger/records/context.h"

#include <string.h>
#include <strings.h>

#include "base/digest.h"
#include "base/random.h"
#include "base/text.h"

CODEC_DEFINE(verified_context, VERIFIED_CONTEXT_FIELDS)
CODEC_DEFINE(context, CONTEXT_FIELDS)

#define ALLOW_DESTROY "allow_destroy=true"

static const char *const claimed_texts[] = {"stack", "commit", "branch", "job", "command", "exec"};

static void read_claim(const char *key, struct span encoded, json_t *context)
{
    SCOPED(buf) value = {0};

    if (!text_add_url_decoded(&value, encoded) || value.len == 0 ||
        value.len > CONTEXT_VALUE_MAX_BYTES || !text_is_plain(buf_span(&value))) {
        return;
    }
    for (size_t i = 0; i < COUNT_OF(claimed_texts); i++) {
        if (text_equals(key, claimed_texts[i])) {
            doc_set_text(context, key, buf_text(&value));
        }
    }
}

json_t *context_parse(struct span query)
{
    SCOPED_FREE char *copy = span_dup(query);
    json_auto_t *context = json_object();

    for (char *rest = copy; rest != NULL;) {
        char *pair = strsep(&rest, "&");

        if (text_equals(pair, ALLOW_DESTROY)) {
            field_put_flag(context, "allow_destroy", true);
        } else {
            const char *key = strsep(&pair, "=");

            read_claim(key, span_of(pair), context);
        }
    }
    return json_object_size(context) > 0 ? json_incref(context) : NULL;
}

void context_add_query(const struct context *context, struct buf *query)
{
    json_auto_t *claims = context_encode(context);
    const char *joint = "";

    for (size_t i = 0; i < COUNT_OF(claimed_texts); i++) {
        const char *value = field_get_text_or_null(claims, claimed_texts[i]);

        if (value != NULL) {
            buf_printf(query, "%s%s=", joint, claimed_texts[i]);
            text_add_url_encoded(query, span_of(value), "");
            joint = "&";
        }
    }
    if (context->allow_destroy) {
        buf_printf(query, "%s" ALLOW_DESTROY, joint);
    }
}

void context_add_bearer(const struct context *context, const char *token, struct buf *bearer)
{
    buf_add_text(bearer, CONTEXT_BEARER_MARK);
    context_add_query(context, bearer);
    buf_printf(bearer, ":%s", token);
}

static char *exec_id_prefix(const char *name)
{
    return mem_printf("%.12s.", sha256_to_hex(sha256_of(span_of(name))).text);
}

char *exec_id_new(const char *name)
{
    SCOPED_FREE char *prefix = exec_id_prefix(name);
    char id[RANDOM_ID_SIZE];

    random_id(id);
    return mem_printf("%s%s", prefix, id);
}

bool exec_id_is_for(const char *id, const char *name)
{
    SCOPED_FREE char *prefix = exec_id_prefix(name);

    return span_starts_with(span_of(id), prefix);
}

static void trim_end(char *text, const char *end)
{
    size_t len = strlen(text);

    if (len >= strlen(end) && strcasecmp(text + len - strlen(end), end) == 0) {
        text[len - strlen(end)] = '\0';
    }
}

/* The repository's last name, a slash, and the folder. The caller frees it. A stack that was put
 * together in a shell may still have a scheme, ".git", or a slash at its end. */
static char *stack_identity(const char *stack)
{
    const char *scheme_end = strstr(stack, "://");
    SCOPED_FREE char *repository = mem_strdup(scheme_end != NULL ? scheme_end + 3 : stack);
    char *joint = strstr(repository, "//");
    char *folder = joint != NULL ? joint + strspn(joint, "/") : strchr(repository, '\0');

    if (joint != NULL) {
        *joint = '\0';
    }
    trim_end(folder, "/");
    trim_end(repository, "/");
    trim_end(repository, ".git");

    const char *last_name = strchr(repository, '\0');
    while (last_name > repository && strchr("/:", last_name[-1]) == NULL) {
        last_name--;
    }
    return mem_printf("%s/%s", last_name, text_equals(folder, ".") ? "" : folder);
}

bool stacks_are_same(const char *a, const char *b)
{
    if (a == NULL || b == NULL) {
        return a == b;
    }
    SCOPED_FREE char *first = stack_identity(a);
    SCOPED_FREE char *second = stack_identity(b);

    return strcasecmp(first, second) == 0;
}
