#include "engine/guest.h"

static bool is_root(const char *user)
{
    size_t length = strcspn(user, ":");
    return length == 0 || (length == 1 && *user == '0') ||
           (length == 4 && starts_with(user, "root"));
}

static bool is_within(const char *path, const char *folder)
{
    return starts_with(path, folder) && strchr("/", path[strlen(folder)]);
}

struct opening working_folder_opening(const struct image_facts *image,
                                      const sbx_sandbox_options *options)
{
    const char *folder = options->cwd ? options->cwd : image->cwd;
    const char *user = options->user ? options->user : image->user;
    bool needed = strlen(folder) > 1 && !options->read_only && !is_root(user);
    for (size_t i = 0; i < options->mount_count; i++)
        needed &= !is_within(folder, options->mounts[i].target);
    return (struct opening){needed ? folder : NULL, equal(user, image->user)};
}
