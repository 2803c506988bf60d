/* Splits a state into its resource instances and root outputs. The state streams by, and only one
 * instance of it is held at a time. */
#pragma once

#include "backend/journal/body.h"
#include "backend/tfstate/secret.h"
#include "backend/tfstate/summary.h"

enum item_kind {
    ITEM_MANAGED,
    ITEM_DATA,
    ITEM_OUTPUT,
    ITEM_KINDS
};

enum item_key {
    ITEM_KEY_NONE,
    ITEM_KEY_NUMBER, /* count */
    ITEM_KEY_STRING, /* for_each */
};

/* Within what an id names one object. */
enum id_reach {
    ID_IN_STATE,
    ID_IN_PROVIDER, /* With the same provider configuration and `scope`, in any state. */
    ID_GLOBAL,      /* With the same `scope`. */
};

/* Every string here and in an item is UTF-8, and empty rather than NULL. A module, type, name or
 * provider of over 1,024 bytes is shortened to its start, an ellipsis, and a digest of the whole.
 */
struct resource {
    char *address; /* module.net["a"].data.aws_vpc.main */
    char *module;  /* module.net["a"] */
    char *type;
    char *name;
    char *provider;           /* As stored: provider["registry.terraform.io/hashicorp/aws"].west */
    struct tfstate_extent at; /* An output's starts with its key. */
    struct tfstate_extent instances_at; /* Format 4: the array. */
};

/* A resource instance, or a root output. */
struct item {
    enum item_kind kind;
    /* As the clients write it: aws_vpc.main[0], aws_vpc.main (deposed object 1a2b3c4d), output.url
     */
    char *address;
    const struct resource *resource; /* An output has one too, with only a name and an address. */
    enum item_key key;
    bool deposed;
    /* These attributes, if they are strings or numbers and are not marked sensitive. They may still
     * contain a secret text, as may the keys in the address. */
    char *id;
    char *arn;
    char *name;
    struct sha256 scope; /* Of the attributes that say where the object is. See identity.h. */
    enum id_reach id_reach;
    struct sha256 fingerprint; /* Of what it holds, whatever its address, order and whitespace. */
    struct tfstate_extent at;
};

/* Zeroed, it stands for no state at all. */
struct inventory {
    struct item *items; /* In the order of address_order. */
    size_t count;
    struct resource **resources; /* Without outputs, in the order of the state. */
    size_t resource_count;
    struct resource **outputs;
    size_t output_count;
    struct strings marked; /* The secret_excerpt of each marked value. */
    int64_t format;
    struct tfstate_extent resources_at; /* Format 4: the value of "resources". */
    struct tfstate_extent outputs_at;   /* The same for "outputs". */
    struct tfstate_extent serial_at;
};

/* A state's bytes and their inventory, both borrowed. */
struct split_state {
    struct body *body; /* NULL for no state. */
    struct inventory *inventory;
};

void inventory_release(struct inventory *inventory);

/* The item with that address, or NULL. */
const struct item *inventory_find(const struct inventory *inventory, const char *address);

/* Whether two items hold the same, and have the same provider. */
bool items_are_alike(const struct item *a, const struct item *b);

/* Adds the values that the state marks. Fails as budget_reserve does. */
enum status inventory_add_secrets(const struct inventory *inventory, struct secrets *secrets,
                                  struct error *err);

/* About how much memory a row takes that has all of an item's strings; and a row for each item. */
size_t item_row_bytes(const struct item *item);
size_t inventory_rows_bytes(const struct inventory *inventory);

/* The splitter's last step: puts each module in front of its resources' addresses, and each of
 * those in front of its items', and sorts the items. Fails as budget_reserve does. */
enum status inventory_complete(struct inventory *inventory, struct error *err);

/* ST_REFUSED: CAUSE_OPAQUE if the state is encrypted or of an unknown format, or as
 * scanner_finish. Also fails as budget_reserve does. Parts of an unexpected shape are passed over.
 */
enum status inventory_read(struct body *body, struct inventory *inventory, struct error *err);

/* The same without parsing instances: their fingerprints are of their bytes, and they have no id,
 * ARN or name. Fit for a comparison only after outlines_refine. */
enum status inventory_outline(struct body *body, struct inventory *inventory, struct error *err);

/* As inventory_read, from pieces, cut anywhere. Finish once only. */
struct splitter *splitter_new(void);
void splitter_free(struct splitter *splitter);
void splitter_add(struct splitter *splitter, struct span bytes);
enum status splitter_finish(struct splitter *splitter, struct inventory *inventory,
                            struct error *err);
