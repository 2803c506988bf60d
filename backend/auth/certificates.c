#include "backend/auth/certificates.h"

#include "base/text.h"

struct certificate_grants {
    char *name;
    struct grants grants;
};

void certificates_release(struct certificates *certificates)
{
    for (size_t i = 0; i < certificates->count; i++) {
        free(certificates->items[i].name);
        grants_release(&certificates->items[i].grants);
    }
    free(certificates->items);
    *certificates = (struct certificates){0};
}

static struct certificate_grants *find(const struct certificates *certificates, const char *name)
{
    for (size_t i = 0; i < certificates->count; i++) {
        if (text_equals(certificates->items[i].name, name)) {
            return &certificates->items[i];
        }
    }
    return NULL;
}

enum status certificates_grant(struct certificates *certificates, const char *name,
                               const char *grant, struct error *err)
{
    struct certificate_grants *item = find(certificates, name);

    if (item == NULL) {
        certificates->items =
            mem_resize(certificates->items, certificates->count + 1, sizeof(*item));
        item = &certificates->items[certificates->count++];
        *item = (struct certificate_grants){.name = mem_strdup(name)};
    }
    return grants_add(&item->grants, grant, err);
}

static enum status verify(void *self, const struct client_certificate *certificate,
                          struct caller *caller, struct error *err)
{
    const struct certificate_grants *item = find(self, certificate->name);

    if (item == NULL) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the client certificate of \"%s\" has no grants. Add a [certificate] "
                            "section for it to the server's settings, or send a token",
                            certificate->name);
    }
    caller_set_name(caller, CALLER_CERTIFICATE, certificate->name);
    caller_set_expiry(caller, certificate->expires_ms, span_of(certificate->digest));
    grants_add_all(&caller->grants, &item->grants);
    return ST_OK;
}

struct certificate_verifier certificates_verifier(struct certificates *certificates)
{
    return (struct certificate_verifier){verify, certificates};
}
