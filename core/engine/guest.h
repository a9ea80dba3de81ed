/* What every engine needs to start the guest alike. */
#pragma once

#include "engine/engine.h"
#include "wire/message.h"
#include "wire/network.h"

#define CPU_PERIOD_MICROSECONDS 100000

/* The size of the tmpfs at GUEST_SPARE_HOME, where the root is read-only. */
#define SPARE_HOME_SIZE (64 * MIB)

/* The build puts the guest's executable here. */
extern const char guest_program[];
extern const size_t guest_program_size;

/* Appends the tar archive that adds the guest to an image. It is the same every time. */
bool guest_pack_layer(struct buffer *layer, sbx_error *error);

/* Whether any user may listen below port 1024, as services expect to in a container. */
static inline bool opens_low_ports(const struct sandbox_settings *settings)
{
    return settings->capabilities || settings->routed;
}

const char *user_of(const struct image_facts *image, const sbx_sandbox_options *options);

/* Adds, as add_word does, the flags of a guest that starts as root and then becomes that user. */
void add_arguments_of_root(struct buffer *arguments, const struct image_facts *image,
                           const sbx_sandbox_options *options,
                           const struct sandbox_settings *settings);

/* A working folder that must be opened to every user, so that the sandbox's can write in it. */
struct opening {
    const char *folder;   /* NULL if there is none */
    bool only_if_missing; /* one that the image has for its own user is left as it is */
};

struct opening working_folder_opening(const struct image_facts *image,
                                      const sbx_sandbox_options *options);
