/*
 * Runs a command in a sandbox, with no Lua.
 *
 *     cc run-command.c -o run-command $(pkg-config --cflags --libs sbx)
 *     ./run-command debian:bookworm-slim uname -n
 */
#include <sbx.h>
#include <stdio.h>

static int report(const sbx_error *error)
{
    fprintf(stderr, "run-command: %s (%s)\n", error->message, sbx_code_name(error->code));
    return 125;
}

static int print_result(const sbx_result *result)
{
    fwrite(result->out.kept.data, 1, result->out.kept.size, stdout);
    fwrite(result->err.kept.data, 1, result->err.kept.size, stderr);
    return result->signal ? 128 + result->signal : result->code;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("Usage: run-command IMAGE PROGRAM [ARGUMENTS...]\n", stderr);
        return 2;
    }
    const sbx_engine_options any_engine = {0};
    const sbx_sandbox_options options = {.limits = {.pids = 64, .memory = 256 << 20}};
    const sbx_command command = {.argv = (const char *const *)argv + 2, .timeout = 60};

    sbx_error error;
    sbx_loop *loop = sbx_loop_new(&error);
    sbx_engine *engine = loop ? sbx_engine_open(loop, &any_engine, &error) : NULL;
    sbx_image *image = engine ? sbx_image_pull(engine, argv[1], &error) : NULL;
    sbx_sandbox *sandbox = image ? sbx_sandbox_open(image, &options, &error) : NULL;
    sbx_result *result = sandbox ? sbx_exec(sandbox, &command, &error) : NULL;
    int status = result ? print_result(result) : report(&error);

    sbx_result_free(result);
    sbx_sandbox_free(sandbox);
    if (engine && !sbx_engine_close(engine, &error))
        status = report(&error);
    sbx_image_free(image);
    sbx_engine_free(engine);
    sbx_loop_free(loop);
    return status;
}
