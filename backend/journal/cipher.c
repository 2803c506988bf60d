#include "backend/journal/cipher.h"

#include <assert.h>
#include <openssl/evp.h>

#include "base/random.h"

enum {
    /* OpenSSL counts in ints. */
    STEP_BYTES = 1024 * 1024
};

static EVP_CIPHER_CTX *start(const struct cipher_key *key, const unsigned char *nonce,
                             struct span context, bool encrypt)
{
    EVP_CIPHER_CTX *gcm = mem_check(EVP_CIPHER_CTX_new());
    int len = 0;
    bool ok = EVP_CipherInit_ex(gcm, EVP_aes_256_gcm(), NULL, key->bytes, nonce, encrypt) == 1 &&
              EVP_CipherUpdate(gcm, NULL, &len, (const unsigned char *)context.data,
                               (int)context.len) == 1;

    assert(ok);
    return gcm;
}

/* False if the tag of a decryption is wrong. */
static bool transform(EVP_CIPHER_CTX *gcm, struct span from, unsigned char *to)
{
    int len = 0;

    for (size_t done = 0; done < from.len; done += STEP_BYTES) {
        struct span step = span_slice(from, done, STEP_BYTES);
        int ok =
            EVP_CipherUpdate(gcm, to + done, &len, (const unsigned char *)step.data, (int)step.len);

        assert(ok == 1 && (size_t)len == step.len);
    }
    return EVP_CipherFinal_ex(gcm, to + from.len, &len) == 1;
}

void cipher_encrypt(const struct cipher_key *key, struct span context, struct span plain,
                    struct buf *out)
{
    unsigned char *nonce = (unsigned char *)buf_reserve(out, plain.len + CIPHER_BOX_EXTRA);
    unsigned char *text = nonce + CIPHER_NONCE_SIZE;

    random_fill(nonce, CIPHER_NONCE_SIZE);
    EVP_CIPHER_CTX *gcm = start(key, nonce, context, true);
    bool ok =
        transform(gcm, plain, text) &&
        EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_GET_TAG, CIPHER_TAG_SIZE, text + plain.len) == 1;
    assert(ok);
    EVP_CIPHER_CTX_free(gcm);
    buf_advance(out, plain.len + CIPHER_BOX_EXTRA);
}

bool cipher_decrypt(const struct cipher_key *key, struct span context, char *box, size_t len)
{
    if (len < CIPHER_BOX_EXTRA) {
        return false;
    }
    char *text = box + CIPHER_NONCE_SIZE;
    size_t text_len = len - CIPHER_BOX_EXTRA;
    EVP_CIPHER_CTX *gcm = start(key, (unsigned char *)box, context, false);
    bool ok =
        EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_SET_TAG, CIPHER_TAG_SIZE, text + text_len) == 1 &&
        transform(gcm, (struct span){text, text_len}, (unsigned char *)text);

    EVP_CIPHER_CTX_free(gcm);
    return ok;
}
