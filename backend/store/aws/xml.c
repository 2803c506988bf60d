#include "backend/store/aws/xml.h"

#include <expat.h>
#include <limits.h>
#include <string.h>

enum {
    DEPTH_MAX = 16,
    ELEMENTS_MAX = 100000,
    NAMESPACE_END = ' ',
};

struct builder {
    XML_Parser parser;
    struct xml *open[DEPTH_MAX]; /* The first is the document, which holds the root. */
    size_t depth;
    size_t elements;
    bool refused; /* expat may call again after it was told to stop. */
};

static void refuse(struct builder *builder)
{
    builder->refused = true;
    XML_StopParser(builder->parser, XML_FALSE);
}

static void on_start(void *self, const char *name, const char **attributes)
{
    struct builder *builder = self;
    struct xml *parent = builder->open[builder->depth];
    const char *namespace_end = strrchr(name, NAMESPACE_END);

    (void)attributes;
    if (builder->refused || builder->depth + 1 == DEPTH_MAX || ++builder->elements > ELEMENTS_MAX) {
        refuse(builder);
        return;
    }
    parent->children = mem_grow(parent->children, parent->count, sizeof(struct xml));
    struct xml *child = &parent->children[parent->count++];
    *child = (struct xml){.name = mem_strdup(namespace_end == NULL ? name : namespace_end + 1)};
    builder->open[++builder->depth] = child;
}

static void on_end(void *self, const char *name)
{
    struct builder *builder = self;

    (void)name;
    if (!builder->refused) {
        builder->depth--;
    }
}

static void on_text(void *self, const char *text, int len)
{
    struct builder *builder = self;

    buf_add(&builder->open[builder->depth]->text, (struct span){text, (size_t)len});
}

static void on_doctype(void *self, const char *name, const char *system_id, const char *public_id,
                       int has_subset)
{
    (void)name;
    (void)system_id;
    (void)public_id;
    (void)has_subset;
    refuse(self);
}

bool xml_parse(struct span text, const char *name, struct xml *root)
{
    SCOPED(xml) document = {0};
    struct builder builder = {.parser = mem_check(XML_ParserCreateNS(NULL, NAMESPACE_END)),
                              .open = {&document}};

    XML_SetUserData(builder.parser, &builder);
    XML_SetElementHandler(builder.parser, on_start, on_end);
    XML_SetCharacterDataHandler(builder.parser, on_text);
    XML_SetStartDoctypeDeclHandler(builder.parser, on_doctype);
    bool whole = text.len <= INT_MAX &&
                 XML_Parse(builder.parser, text.data, (int)text.len, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(builder.parser);
    if (!whole || document.count != 1 || strcmp(document.children[0].name, name) != 0) {
        return false;
    }
    xml_release(root);
    *root = document.children[0];
    document.count = 0;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEPTH_MAX. */
void xml_release(struct xml *root)
{
    for (size_t i = 0; i < root->count; i++) {
        xml_release(&root->children[i]);
    }
    free(root->children);
    free(root->name);
    buf_release(&root->text);
    *root = (struct xml){0};
}

static const struct xml *find_from(const struct xml *parent, size_t first, const char *name)
{
    for (size_t i = first; parent != NULL && i < parent->count; i++) {
        if (strcmp(parent->children[i].name, name) == 0) {
            return &parent->children[i];
        }
    }
    return NULL;
}

const struct xml *xml_child(const struct xml *parent, const char *name)
{
    return find_from(parent, 0, name);
}

const struct xml *xml_next(const struct xml *parent, const struct xml *child)
{
    return find_from(parent, (size_t)(child - parent->children) + 1, child->name);
}

const char *xml_text(const struct xml *parent, const char *name)
{
    const struct xml *child = xml_child(parent, name);

    return child == NULL ? NULL : buf_text(&child->text);
}
