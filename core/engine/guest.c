#include "engine/guest.h"

#include "base/json.h"
#include "base/program.h"
#include "tree/tar.h"

bool guest_pack_layer(struct buffer *layer, sbx_error *error)
{
    const struct tar_member members[] = {
        {{.kind = ENTRY_FOLDER, .path = &GUEST_FOLDER[1], .mode = 0755}},
        {{.kind = ENTRY_FOLDER, .path = &GUEST_SPARE_HOME[1], .mode = 0777}},
        {{.kind = ENTRY_FILE, .path = &GUEST_PROGRAM[1], .mode = 0555},
         {guest_program, guest_program_size}},
    };
    return tar_pack(members, COUNT(members), layer, error);
}

const char *user_of(const struct image_facts *image, const sbx_sandbox_options *options)
{
    return options->user ? options->user : image->user;
}

static bool is_home_set(const struct image_facts *image, const sbx_sandbox_options *options)
{
    bool is_set = false;
    scoped_json cJSON *config = image->config ? cJSON_Parse(buffer_text(image->config)) : NULL;
    const cJSON *of_image;
    cJSON_ArrayForEach (of_image, json_field(config, "Env"))
        is_set |= cJSON_IsString(of_image) && starts_with(of_image->valuestring, "HOME=");
    for (const char *const *given = options->env; given && *given; given++)
        is_set |= starts_with(*given, "HOME=");
    return is_set;
}

void add_arguments_of_root(struct buffer *arguments, const struct image_facts *image,
                           const sbx_sandbox_options *options,
                           const struct sandbox_settings *settings)
{
    const char *user = user_of(image, options);
    add_words(arguments, (const char *[]){GUEST_USER, *user ? user : "0", NULL});
    if (is_home_set(image, options))
        add_word(arguments, GUEST_KEEP_HOME);
    if (settings->capabilities)
        add_word(arguments, GUEST_CAPABILITIES);
    if (settings->routed)
        add_word(arguments, GUEST_ROUTED);
    if (settings->restores)
        add_word(arguments, GUEST_RESTORES);
}

static bool is_root(const char *user)
{
    size_t length = strcspn(user, ":");
    return length == 0 || (length == 1 && *user == '0') ||
           (length == 4 && starts_with(user, "root"));
}

struct opening working_folder_opening(const struct image_facts *image,
                                      const sbx_sandbox_options *options)
{
    const char *folder = options->cwd ? options->cwd : image->cwd;
    const char *user = user_of(image, options);
    bool needed = strlen(folder) > 1 && !options->read_only && !is_root(user);
    for (size_t i = 0; i < options->mount_count; i++)
        needed &= !is_within(folder, options->mounts[i].target);
    return (struct opening){needed ? folder : NULL, equal(user, image->user)};
}
