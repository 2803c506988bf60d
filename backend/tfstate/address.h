/* Addresses of modules, resources, instances and outputs, written as the clients write them. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/suggest.h"

enum address_scope {
    ADDRESS_MODULE,   /* module.net, module.net["a"] */
    ADDRESS_RESOURCE, /* aws_vpc.main, output.url */
    ADDRESS_INSTANCE, /* aws_vpc.main[0] */
    ADDRESS_DEPOSED,  /* aws_vpc.main[0] (deposed object 1a2b3c4d) */
};

struct address {
    enum address_scope scope;
    struct buf text; /* Spelled as in an inventory, so a prefix of every address that it covers. */
    /* Unless it is a module's: where "aws_vpc.main" or "data.aws_vpc.main" is in the text. */
    size_t resource_at;
    size_t resource_len;
    struct buf key; /* An instance's for_each key, without quotes and escapes. */
};

void address_release(struct address *address);

/* Reads what a user typed. ST_REFUSED: CAUSE_BAD_REQUEST. */
enum status address_parse(const char *text, struct address *address, struct error *err);

/* Whether the item with the address `item` is the one named, or lies within it. A module covers the
 * modules in it, a resource its instances, and an instance its deposed objects. */
bool address_covers(const struct address *address, const char *item);

/* Offers an item's address, and those of the resource and the modules that hold it. */
void address_offer(struct suggestion *nearest, const char *item);

/* As strcmp, but [2] comes before [10]. */
int address_order(const char *a, const char *b);

/* Adds ["key"]. */
void address_add_key(struct buf *out, struct span key);
/* Adds an address as the configuration has it: module.net.aws_vpc.main, without any key. */
void address_add_without_keys(struct buf *out, const char *address);
/* Adds the suffix that names a deposed object. */
void address_add_deposed(struct buf *out, struct span key);
/* The length of a deposed object's address without that suffix. */
size_t address_instance_len(const char *deposed);
/* Whether it can stand in an address without quotes. */
bool address_is_name(struct span text);
