#include "backend/journal/seal.h"

#include <openssl/crypto.h>
#include <string.h>

#include "base/random.h"
#include "base/text.h"

/* Not a frame that zstd knows, so that `zstd -d` fails rather than give an empty state. */
#define BODY_MAGIC "TFLCRYPT"
/* What surrounds the MAC, which is the seal's last member. */
#define MAC_START ",\"mac\":\""
#define MAC_END "\"}"

enum {
    SECRETS_SIZE = SHA256_SIZE + CIPHER_KEY_SIZE,
    WRAPPED_SIZE = SECRETS_SIZE + CIPHER_BOX_EXTRA
};

CODEC_DEFINE(seal, SEAL_FIELDS)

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

static enum seal_state unwrap(const struct seal *seal, const struct sha256 *record_hash,
                              const struct keys *keys, struct seal_secrets *secrets)
{
    SCOPED(key) key = {0};
    char box[WRAPPED_SIZE];

    if (!key_id_parse(span_of(seal->key), &secrets->key_id) ||
        !text_to_bytes_hex(span_of(seal->wrapped), box, sizeof(box))) {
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
    struct seal fields = seal_decode(seal);

    *secrets = (struct seal_secrets){0};
    if (fields.key != NULL || fields.wrapped != NULL) {
        secrets->state = unwrap(&fields, record_hash, keys, secrets);
    } else if (fields.salt != NULL && sha256_from_hex(fields.salt, &secrets->salt)) {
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

static struct sha256 mac_of(const struct key *key, struct span covered)
{
    struct span secret = {(const char *)key->secret.bytes, CIPHER_KEY_SIZE};
    struct sha256 derived = sha256_hmac(secret, SPAN("tfledger seal mac"));
    struct sha256 mac = sha256_hmac(sha256_span(&derived), covered);

    OPENSSL_cleanse(&derived, sizeof(derived));
    return mac;
}

void seal_dump(json_t *seal, const struct key *key, struct buf *text)
{
    json_object_del(seal, "mac");
    if (key == NULL) {
        doc_dump(seal, text);
        return;
    }
    doc_set_text(seal, "store", key->store_id);
    doc_set_text(seal, "mac_key", key->id.text);
    doc_dump(seal, text);
    buf_truncate(text, text->len - 1);
    buf_printf(text, MAC_START "%s" MAC_END, sha256_to_hex(mac_of(key, buf_span(text))).text);
}

static bool ends_in_its_mac(struct span text, const struct key *key)
{
    size_t ending_len = strlen(MAC_START MAC_END) + (size_t)2 * SHA256_SIZE;

    if (text.len < ending_len) {
        return false;
    }
    struct span covered = span_slice(text, 0, text.len - ending_len);
    SCOPED_FREE char *ending =
        mem_printf(MAC_START "%s" MAC_END, sha256_to_hex(mac_of(key, covered)).text);
    return CRYPTO_memcmp(ending, text.data + covered.len, ending_len) == 0;
}

struct seal_mac seal_check_mac(const json_t *seal, struct span text, const struct keys *keys)
{
    struct seal fields = seal_decode(seal);
    struct seal_mac mac = {0};
    SCOPED(key) key = {0};

    if (!key_id_parse(span_of(fields.mac_key), &mac.key_id)) {
        mac.state = MAC_NONE;
    } else if (!keys_find(keys, &mac.key_id, &key)) {
        mac.state = MAC_NEEDS_KEY;
    } else if (!ends_in_its_mac(text, &key)) {
        mac.state = MAC_WRONG;
    } else {
        mac.state = text_equals(fields.store, key.store_id) ? MAC_VALID : MAC_OTHER_STORE;
    }
    return mac;
}
