/* Builds that need BuildKit, whose session protocol only buildx speaks. */
#include "engine/docker/images.h"

#include "base/program.h"
#include "engine/docker/container.h"
#include "engine/docker/inventory.h"

#include <stdlib.h>

#define SECONDS_TO_MANAGE_BUILDER 300

/* The docker program finds a named engine by itself, but not a rootless socket that we chose. */
static bool run_buildx(struct docker *docker, struct program program, struct program_result *result,
                       sbx_error *error)
{
    scoped_buffer struct buffer argv = {0};
    add_word(&argv, "docker");
    if (docker->endpoint.route.unix_socket)
        add_words(&argv, (const char *[]){"--host", docker->engine.address, NULL});
    add_word(&argv, "buildx");
    add_words(&argv, program.argv);
    program.argv = finish_words(&argv);
    if (!buffer_check(&argv, error) || !program_run(docker->engine.loop, &program, result, error))
        return false;
    return result->code == 0 ||
           fail(error, SBX_BUILD_FAILED, "docker buildx ended with status %d", result->code);
}

static bool manage(struct docker *docker, const char *const *argv, sbx_error *error)
{
    scoped_result struct program_result result = {0};
    struct program program = {.argv = argv, .timeout = SECONDS_TO_MANAGE_BUILDER};
    return run_buildx(docker, program, &result, error) ||
           fail(error, error->code, "%s: %.500s", error->message, buffer_text(&result.err));
}

struct builder_name {
    char text[80];
};

static struct builder_name private_builder(const struct docker *docker)
{
    struct builder_name name;
    snprintf(name.text, sizeof name.text, "sbx-%s", docker->engine.run);
    return name;
}

static bool make_builder(struct docker *docker, sbx_error *error)
{
    if (!mutex_lock(docker->engine.loop, &docker->making_builder, error))
        return false;
    struct builder_name name = private_builder(docker);
    const char *argv[] = {"create", "--driver=docker-container", "--name", name.text, NULL};
    docker->builder_made =
        docker->builder_made ||
        (claim_make(KIND_BUILDER, name.text, docker->engine.address, docker->engine.run, error) &&
         manage(docker, argv, error));
    mutex_unlock(&docker->making_builder);
    return docker->builder_made;
}

bool remove_builder(struct docker *docker, sbx_error *error)
{
    struct builder_name name = private_builder(docker);
    if (docker->builder_made &&
        !manage(docker, (const char *[]){"rm", "--force", name.text, NULL}, error))
        return fail_while(error, "cannot remove the builder %s", name.text);
    if (docker->builder_made)
        claim_drop(name.text);
    return true;
}

bool discard_builder(struct docker *docker, const char *name, sbx_error *error)
{
    if (!manage(docker, (const char *[]){"version", NULL}, error))
        return false;
    sbx_error refusal = {.message = "buildx still lists it"};
    manage(docker, (const char *[]){"rm", "--force", name, NULL}, &refusal);
    if (manage(docker, (const char *[]){"inspect", name, NULL}, error))
        return fail(error, SBX_LEFTOVERS, "%s", refusal.message);
    if (error->code != SBX_BUILD_FAILED ||
        !remove_container(docker, path_of("buildx_buildkit_%s0", name).text, error))
        return false;
    claim_drop(name);
    return true;
}

static struct path beside(const char *file, const char *name)
{
    return path_of("%.*s%s", (int)(basename(file) - file), file, name);
}

/*
 * The Dockerfile is a file of the host here. Beside it are the folder "context", and perhaps
 * "lent". An archive would have to hold all three, and BuildKit would let `COPY .` take them.
 */
bool build_with_buildx(struct docker *docker, const struct build *build, struct buffer *log_end,
                       sbx_error *error)
{
    if (docker->engine.ephemeral && !make_builder(docker, error))
        return false;

    struct builder_name builder = private_builder(docker);
    scoped_buffer struct buffer argv = {0};
    scoped_buffer struct buffer env = {0};
    scoped_buffer struct buffer names = {0};
    add_words(&argv, (const char *[]){"build", "--load", "--progress=plain", "--tag", build->name,
                                      "--file", build->dockerfile, NULL});
    /* A builder that the user has selected may not see the engine's images. */
    if (docker->engine.ephemeral)
        add_words(&argv, (const char *[]){"--builder", builder.text, NULL});
    else if (docker->endpoint.route.unix_socket && !docker->is_podman)
        add_word(&argv, "--builder=default");
    if (build->host_network)
        add_word(&argv, "--network=host");
    add_build_args(build, &argv, &env, &names);
    struct path context = beside(build->dockerfile, "context");
    struct path lent = beside(build->dockerfile, "lent");
    struct path lending = path_of("--build-context=sbx-lent=%s", lent.text);
    if (access(lent.text, F_OK) == 0)
        add_word(&argv, lending.text);
    add_word(&argv, context.text);

    struct program program = {
        .argv = finish_words(&argv), .env = finish_words(&env), .timeout = IMAGE_TIMEOUT};
    scoped_result struct program_result result = {0};
    bool built = buffer_check(&argv, error) && buffer_check(&names, error) &&
                 buffer_check(&env, error) && run_buildx(docker, program, &result, error);
    record_build_output(build, log_end, buffer_bytes(&result.err));
    return built;
}
