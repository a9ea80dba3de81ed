/* The user's registry logins, as `docker login` stores them. */
#include "engine/docker/settings.h"

#include "base/digest.h"
#include "base/program.h"

#include <openssl/evp.h>

#define DOCKER_HUB "https://index.docker.io/v1/"
#define SECONDS_FOR_HELPER 60

static sbx_bytes host_of(const char *address)
{
    const char *scheme_end = strstr(address, "://");
    const char *host = scheme_end ? scheme_end + 3 : address;
    return (sbx_bytes){host, strcspn(host, "/")};
}

static void name_registry(const char *image, struct buffer *registry)
{
    size_t length = strcspn(image, "/");
    bool has_host =
        image[length] && (strcspn(image, ".:") < length || starts_with(image, "localhost/"));
    if (has_host && !starts_with(image, "docker.io/") && !starts_with(image, "index.docker.io/"))
        buffer_append(registry, (sbx_bytes){image, length});
    else
        buffer_printf(registry, DOCKER_HUB);
}

static const cJSON *find_by_host(const cJSON *registries, const char *registry)
{
    sbx_bytes wanted = host_of(registry);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, registries) {
        sbx_bytes host = host_of(entry->string ? entry->string : "");
        if (host.size == wanted.size && memcmp(host.data, wanted.data, host.size) == 0)
            return entry;
    }
    return NULL;
}

/* A helper that has no login for the registry fails, and the pull then goes ahead without one. */
static bool ask_helper(sbx_loop *loop, const char *helper, const char *registry, cJSON *login,
                       sbx_error *error)
{
    scoped_buffer struct buffer name = {0};
    buffer_printf(&name, "docker-credential-%s", helper);
    const struct program program = {
        .argv = (const char *[]){buffer_text(&name), "get", NULL},
        .input = bytes_of(registry),
        .timeout = SECONDS_FOR_HELPER,
    };
    scoped_result struct program_result result = {0};
    if (!program_run(loop, &program, &result, error))
        return false;
    scoped_json cJSON *found = result.code == 0 ? cJSON_Parse(buffer_text(&result.out)) : NULL;
    if (equal(json_text(found, "Username"), "<token>")) {
        cJSON_AddStringToObject(login, "identitytoken", json_text(found, "Secret"));
    } else {
        cJSON_AddStringToObject(login, "username", json_text(found, "Username"));
        cJSON_AddStringToObject(login, "password", json_text(found, "Secret"));
    }
    return true;
}

static void read_stored(const cJSON *stored, cJSON *login)
{
    const char *encoded = json_text(stored, "auth");
    char pair[16 * KIB] = "";
    if (strlen(encoded) < sizeof pair)
        EVP_DecodeBlock((unsigned char *)pair, (const unsigned char *)encoded,
                        (int)strlen(encoded));
    char *colon = strchr(pair, ':');
    if (colon)
        *colon = '\0';
    cJSON_AddStringToObject(login, "username", colon ? pair : json_text(stored, "username"));
    cJSON_AddStringToObject(login, "password", colon ? colon + 1 : json_text(stored, "password"));
    cJSON_AddStringToObject(login, "identitytoken", json_text(stored, "identitytoken"));
}

static void append_base64url(struct buffer *into, sbx_bytes bytes)
{
    char *room = buffer_reserve(into, base64_room(bytes.size));
    if (!room)
        return;
    size_t size = base64_encode(bytes, room);
    for (char *at = room; (at = strpbrk(at, "+/"));)
        *at = *at == '+' ? '-' : '_';
    buffer_commit(into, size);
}

bool registry_login(sbx_loop *loop, const char *image, cJSON *login, sbx_error *error)
{
    scoped_json cJSON *settings = NULL;
    if (!settings_load(&settings, error))
        return false;
    scoped_buffer struct buffer name = {0};
    name_registry(image, &name);
    const char *registry = buffer_text(&name);

    cJSON_AddStringToObject(login, "serveraddress", registry);
    const char *helper =
        cJSON_GetStringValue(find_by_host(json_field(settings, "credHelpers"), registry));
    if (!helper)
        helper = json_text(settings, "credsStore");
    if (*helper)
        return ask_helper(loop, helper, registry, login, error);
    read_stored(find_by_host(json_field(settings, "auths"), registry), login);
    return true;
}

bool registry_auth_header(sbx_loop *loop, const char *image, struct buffer *header,
                          sbx_error *error)
{
    scoped_json cJSON *login = cJSON_CreateObject();
    if (!registry_login(loop, image, login, error))
        return false;
    scoped_buffer struct buffer text = {0};
    json_print(login, &text);
    buffer_printf(header, "X-Registry-Auth: ");
    append_base64url(header, buffer_bytes(&text));
    return buffer_check(&text, error) && buffer_check(header, error);
}
