#include "backend/journal/seal.h"

#include <openssl/crypto.h>
#include <string.h>

#include "base/random.h"
#include "base/text.h"

/* Not a frame that zstd knows, so that `zstd -d` fails rather than give an empty state. */
#define BODY_MAGIC "TFLCRYPT"

enum {
    SECRETS_SIZE = SHA256_SIZE + CIPHER_KEY_SIZE,
    WRAPPED_SIZE = SECRETS_SIZE + CIPHER_BOX_EXTRA
};

void seal_secrets_release(struct seal_secrets *secrets)
{
    OPENSSL_cleanse(secrets, sizeof(*secrets));
}

bool seal_has_salt(const struct seal_secrets *secrets)
{
    return secrets->state == SEAL_PLAIN || secrets->state == SEAL_OPEN;
}

void seal_make(json_t *seal, const struct sha256 *record_hash, const struct key *key,
               const struct sha256 *salt, struct seal_secrets *secrets)
{
    char plain[SECRETS_SIZE];
    char hex[2 * WRAPPED_SIZE + 1];
    SCOPED(buf) wrapped = {0};

    *secrets = (struct seal_secrets){.state = key == NULL ? SEAL_PLAIN : SEAL_OPEN, .salt = *salt};
    if (key == NULL) {
        doc_set_text(seal, "salt", sha256_to_hex(*salt).text);
        return;
    }
    secrets->key_id = key->id;
    random_fill(secrets->data_key.bytes, CIPHER_KEY_SIZE);
    memcpy(plain, salt->bytes, SHA256_SIZE);
    memcpy(plain + SHA256_SIZE, secrets->data_key.bytes, CIPHER_KEY_SIZE);
    cipher_encrypt(&key->secret, sha256_span(record_hash), (struct span){plain, sizeof(plain)},
                   &wrapped);
    OPENSSL_cleanse(plain, sizeof(plain));
    text_from_bytes_hex(hex, wrapped.data, wrapped.len);
    doc_set_text(seal, "key", key->id.text);
    doc_set_text(seal, "wrapped", hex);
}

static enum seal_state unwrap(const json_t *seal, const struct sha256 *record_hash,
                              const struct keys *keys, struct seal_secrets *secrets)
{
    SCOPED(key) key = {0};
    char box[WRAPPED_SIZE];

    if (!key_id_parse(span_of(doc_text(seal, "key", "")), &secrets->key_id) ||
        !text_to_bytes_hex(span_of(doc_text(seal, "wrapped", "")), box, sizeof(box))) {
        return SEAL_BROKEN;
    }
    if (!keys_find(keys, &secrets->key_id, &key)) {
        return SEAL_NEEDS_KEY;
    }
    bool opened = cipher_decrypt(&key.secret, sha256_span(record_hash), box, sizeof(box));
    if (opened) {
        memcpy(secrets->salt.bytes, box + CIPHER_NONCE_SIZE, SHA256_SIZE);
        memcpy(secrets->data_key.bytes, box + CIPHER_NONCE_SIZE + SHA256_SIZE, CIPHER_KEY_SIZE);
    }
    OPENSSL_cleanse(box, sizeof(box));
    return opened ? SEAL_OPEN : SEAL_BROKEN;
}

void seal_open(const json_t *seal, const struct sha256 *record_hash, const struct keys *keys,
               struct seal_secrets *secrets)
{
    *secrets = (struct seal_secrets){0};
    if (json_object_get(seal, "key") != NULL || json_object_get(seal, "wrapped") != NULL) {
        secrets->state = unwrap(seal, record_hash, keys, secrets);
    } else if (sha256_from_hex(doc_text(seal, "salt", ""), &secrets->salt)) {
        secrets->state = SEAL_PLAIN;
    }
}

void seal_add_body(const struct seal_secrets *secrets, const char *write_id, struct span packed,
                   struct buf *object)
{
    if (secrets->state == SEAL_PLAIN) {
        buf_add(object, packed);
        return;
    }
    buf_add_text(object, BODY_MAGIC);
    cipher_encrypt(&secrets->data_key, span_of(write_id), packed, object);
}

bool seal_open_body(const struct seal_secrets *secrets, const char *write_id, struct buf *object,
                    size_t *offset)
{
    size_t box = *offset + strlen(BODY_MAGIC);

    if (secrets->state != SEAL_OPEN) {
        return true;
    }
    if (!span_starts_with(span_slice(buf_span(object), *offset, SIZE_MAX), BODY_MAGIC) ||
        !cipher_decrypt(&secrets->data_key, span_of(write_id), object->data + box,
                        object->len - box)) {
        return false;
    }
    buf_truncate(object, object->len - CIPHER_TAG_SIZE);
    *offset = box + CIPHER_NONCE_SIZE;
    return true;
}
