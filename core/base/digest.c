#include "base/digest.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <uuid.h>

static struct sha256 in_hex(const unsigned char *digest)
{
    struct sha256 hash;
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        snprintf(hash.hex + 2 * i, 3, "%02x", digest[i]);
    return hash;
}

struct sha256 sha256(sbx_bytes bytes)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)bytes.data, bytes.size, digest);
    return in_hex(digest);
}

static void free_context(EVP_MD_CTX **context)
{
    EVP_MD_CTX_free(*context);
}

bool sha256_of_chunks(bool (*next)(void *source, sbx_bytes *chunk, sbx_error *error), void *source,
                      struct sha256 *hash, sbx_error *error)
{
    __attribute__((cleanup(free_context))) EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool works = context && EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    while (works) {
        sbx_bytes chunk;
        if (!next(source, &chunk, error))
            return false;
        if (chunk.size == 0)
            break;
        works = EVP_DigestUpdate(context, chunk.data, chunk.size);
    }
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!works || !EVP_DigestFinal_ex(context, digest, NULL))
        return fail(error, SBX_SYSTEM, "libcrypto cannot compute a SHA-256");
    *hash = in_hex(digest);
    return true;
}

size_t base64_encode(sbx_bytes bytes, char *into)
{
    return (size_t)EVP_EncodeBlock((unsigned char *)into, (const unsigned char *)bytes.data,
                                   (int)bytes.size);
}

struct uuid random_uuid(void)
{
    uuid_t binary;
    struct uuid id;
    uuid_generate_random(binary);
    uuid_unparse_lower(binary, id.text);
    return id;
}
