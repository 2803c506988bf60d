#include "backend/http/authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <time.h>

#include "base/text.h"

enum {
    /* OpenSSL's level for 112 bits: no SHA-1, and no RSA under 2,048 bits. */
    SECURITY_LEVEL = 2
};

/* An expired certificate stays in the chain, so that earliest_expiry_ms can report it. */
static int ignore_expiry(int ok, X509_STORE_CTX *context)
{
    return ok != 0 || X509_STORE_CTX_get_error(context) == X509_V_ERR_CERT_HAS_EXPIRED;
}

enum status authority_parse(struct span pem, X509_STORE **authority, struct error *err)
{
    BIO *input = mem_check(BIO_new_mem_buf(pem.len > 0 ? pem.data : "", (int)pem.len));
    X509_STORE *store = mem_check(X509_STORE_new());
    size_t count = 0;

    for (X509 *one = NULL; (one = PEM_read_bio_X509(input, NULL, NULL, "")) != NULL; count++) {
        X509_STORE_add_cert(store, one);
        X509_free(one);
    }
    bool ended = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    BIO_free(input);
    if (count == 0 || !ended) {
        X509_STORE_free(store);
        return error_set(err, ST_INVALID,
                         "it holds no certificate, or a damaged one. Give the authority's, in PEM");
    }
    /* Listing an intermediate trusts it alone, and not all that its root has signed. */
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    X509_STORE_set_purpose(store, X509_PURPOSE_SSL_CLIENT);
    X509_STORE_set_verify_cb(store, ignore_expiry);
    X509_VERIFY_PARAM_set_auth_level(X509_STORE_get0_param(store), SECURITY_LEVEL);
    *authority = store;
    return ST_OK;
}

static int64_t earliest_expiry_ms(STACK_OF(X509) * chain)
{
    int64_t earliest_ms = INT64_MAX;

    for (int i = 0; i < sk_X509_num(chain); i++) {
        struct tm end = {0};
        bool known = ASN1_TIME_to_tm(X509_get0_notAfter(sk_X509_value(chain, i)), &end) == 1;
        int64_t end_ms = known ? (int64_t)timegm(&end) * 1000 : 0;

        earliest_ms = end_ms < earliest_ms ? end_ms : earliest_ms;
    }
    /* 0 would mean never. */
    return earliest_ms > 0 ? earliest_ms : 1;
}

/* Two names, a NUL or a name that had to be cut could each pass for another's. */
static bool read_name(const X509 *leaf, char name[HTTP_CERTIFICATE_NAME_SIZE])
{
    const X509_NAME *subject = X509_get_subject_name(leaf);
    int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    unsigned char *text = NULL;

    if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0) {
        return false;
    }
    int len =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
    bool usable = len > 0 && len < HTTP_CERTIFICATE_NAME_SIZE &&
                  text_is_plain((struct span){(const char *)text, (size_t)len});
    if (usable) {
        text_copy(name, HTTP_CERTIFICATE_NAME_SIZE, (const char *)text);
    }
    OPENSSL_free(text);
    return usable;
}

static void verify_chain(X509_STORE *authority, STACK_OF(X509) * shown,
                         struct http_certificate *certificate)
{
    X509_STORE_CTX *context = mem_check(X509_STORE_CTX_new());
    X509 *leaf = sk_X509_value(shown, 0);

    if (X509_STORE_CTX_init(context, authority, leaf, shown) != 1) {
        certificate->flaw = "it cannot be checked";
    } else if (X509_verify_cert(context) != 1) {
        certificate->flaw = X509_verify_cert_error_string(X509_STORE_CTX_get_error(context));
    } else if (!read_name(leaf, certificate->name)) {
        certificate->flaw = "its subject needs exactly one common name, in plain text";
    } else {
        certificate->verified = true;
        certificate->expires_ms = earliest_expiry_ms(X509_STORE_CTX_get0_chain(context));
    }
    X509_STORE_CTX_free(context);
}

struct http_certificate authority_verify(X509_STORE *authority, const struct span *chain,
                                         size_t count)
{
    struct http_certificate certificate = {0};
    STACK_OF(X509) *shown = mem_check(sk_X509_new_null());

    for (size_t i = 0; i < count && certificate.flaw == NULL; i++) {
        const unsigned char *der = (const unsigned char *)chain[i].data;
        X509 *one = d2i_X509(NULL, &der, (long)chain[i].len);

        if (one == NULL || sk_X509_push(shown, one) <= 0) {
            X509_free(one);
            certificate.flaw = "it cannot be parsed";
        }
    }
    if (count > 0 && certificate.flaw == NULL) {
        certificate.digest = sha256_to_hex(sha256_of(chain[0]));
        verify_chain(authority, shown, &certificate);
    }
    sk_X509_pop_free(shown, X509_free);
    ERR_clear_error();
    return certificate;
}
