#include "backend/tfstate/identity.h"

#include <string.h>

#include "base/text.h"

/* Attributes that name one object in the whole world, as an ARN does. */
static const char *const global_names[] = {"self_link", "node_id"};
static const char *const accounts[] = {"account_id", "owner_id", "project", "project_id",
                                       "subscription_id"};
static const char *const locations[] = {"region", "location", "zone", "namespace"};

/* These providers' ids are values, such as a time or a digest, and stand for nothing remote. */
static const char *const value_types[] = {"random_", "time_", "local_"};

bool identity_id_is_distinct(const char *id)
{
    return id[0] != '\0' && !text_equals(id, "none") && !text_equals(id, "-");
}

/* True if any of them is set. */
static bool add_attributes(struct buf *out, const struct tree_node *attributes,
                           const char *const *names, size_t count)
{
    size_t start = out->len;

    for (size_t i = 0; i < count; i++) {
        node_add_text(out, node_member(attributes, span_of(names[i])));
        buf_add_char(out, '\0');
    }
    return out->len > start + count;
}

/* An id that its author chose can be chosen again in another account. One that the service made
 * has digits and lacks the name, or is a full path. */
static bool id_is_chosen(const struct item *item)
{
    const char *id = item->id;
    bool is_full_path = strstr(id, "://") != NULL || span_starts_with(span_of(id), "arn:") ||
                        span_starts_with(span_of(id), "/subscriptions/") ||
                        span_starts_with(span_of(id), "projects/");

    return !is_full_path && (strpbrk(id, "0123456789") == NULL ||
                             (item->name[0] != '\0' && strstr(id, item->name) != NULL));
}

void identity_describe(struct item *item, const struct tree_node *attributes)
{
    const struct tree_node *kubernetes = node_element(node_member(attributes, SPAN("metadata")), 0);
    SCOPED(buf) scope = {0};

    buf_add_text(&scope, item->arn);
    node_add_text(&scope, node_member(kubernetes, SPAN("uid")));
    if (scope.len > 0 || add_attributes(&scope, attributes, global_names, COUNT_OF(global_names))) {
        item->id_reach = ID_GLOBAL;
    } else {
        bool has_account = add_attributes(&scope, attributes, accounts, COUNT_OF(accounts));

        add_attributes(&scope, attributes, locations, COUNT_OF(locations));
        item->id_reach = has_account || !id_is_chosen(item) ? ID_IN_PROVIDER : ID_IN_STATE;
    }
    item->scope = sha256_of(buf_span(&scope));
}

bool identity_of(const struct item *item, bool across_states, struct sha256_hex *identity)
{
    const char *type = item->resource->type;
    /* The provider's name and alias. Terraform and OpenTofu have different registries. */
    const char *provider = strrchr(item->resource->provider, '/');
    bool is_known = item->kind == ITEM_MANAGED && identity_id_is_distinct(item->id) &&
                    !(across_states && item->id_reach == ID_IN_STATE);

    for (size_t i = 0; across_states && i < COUNT_OF(value_types); i++) {
        is_known &= !span_starts_with(span_of(type), value_types[i]);
    }
    if (is_known) {
        SCOPED_FREE char *text = mem_printf("%s\n%s\n%s\n%s", type,
                                            item->id_reach == ID_GLOBAL ? ""
                                            : provider != NULL          ? provider
                                                                        : item->resource->provider,
                                            sha256_to_hex(item->scope).text, item->id);

        *identity = sha256_to_hex(sha256_of(span_of(text)));
    }
    return is_known;
}
