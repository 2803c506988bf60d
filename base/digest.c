#include "base/digest.h"

#include <assert.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/text.h"

struct sha256 sha256_of(struct span bytes)
{
    struct sha256 out;

    mem_check(SHA256((const unsigned char *)bytes.data, bytes.len, out.bytes));
    return out;
}

struct sha256 sha256_hmac(struct span key, struct span bytes)
{
    struct sha256 out;

    mem_check(HMAC(EVP_sha256(), key.data, (int)key.len, (const unsigned char *)bytes.data,
                   bytes.len, out.bytes, NULL));
    return out;
}

struct sha256_hex sha256_to_hex(struct sha256 digest)
{
    struct sha256_hex hex;

    text_from_bytes_hex(hex.text, digest.bytes, SHA256_SIZE);
    return hex;
}

bool sha256_from_hex(const char *hex, struct sha256 *digest)
{
    return text_to_bytes_hex(span_of(hex), digest->bytes, SHA256_SIZE);
}

struct span sha256_span(const struct sha256 *digest)
{
    return (struct span){(const char *)digest->bytes, SHA256_SIZE};
}

bool sha256_equals(struct sha256 a, struct sha256 b)
{
    return CRYPTO_memcmp(a.bytes, b.bytes, SHA256_SIZE) == 0;
}

void digest_init(struct digest *digest, enum digest_kind kind)
{
    digest->context = mem_check(EVP_MD_CTX_new());
    int ok =
        EVP_DigestInit_ex(digest->context, kind == DIGEST_MD5 ? EVP_md5() : EVP_sha256(), NULL);
    assert(ok == 1);
}

void digest_release(struct digest *digest)
{
    EVP_MD_CTX_free(digest->context);
    digest->context = NULL;
}

void digest_add(struct digest *digest, struct span bytes)
{
    int ok = EVP_DigestUpdate(digest->context, bytes.data, bytes.len);
    assert(ok == 1);
}

/* Each step of MD5 depends on the one before, which leaves most of the processor idle. Alternating
 * between the digests block by block lets the processor compute both at once. */
void digest_add_both(struct digest *first, struct digest *second, struct span bytes)
{
    const size_t block = 64;

    for (size_t at = 0; at < bytes.len; at += block) {
        struct span part = {bytes.data + at, bytes.len - at < block ? bytes.len - at : block};

        digest_add(first, part);
        digest_add(second, part);
    }
}

void digest_finish(struct digest *digest, unsigned char *out)
{
    int ok = EVP_DigestFinal_ex(digest->context, out, NULL);
    assert(ok == 1);
}

void digest_finish_base64(struct digest *digest, struct buf *out)
{
    unsigned char sum[EVP_MAX_MD_SIZE];
    size_t len = (size_t)EVP_MD_CTX_get_size(digest->context);

    digest_finish(digest, sum);
    text_add_base64(out, (struct span){(const char *)sum, len});
}

void md5_add_base64(struct buf *out, struct span bytes)
{
    SCOPED(digest) md5 = {0};

    digest_init(&md5, DIGEST_MD5);
    digest_add(&md5, bytes);
    digest_finish_base64(&md5, out);
}
