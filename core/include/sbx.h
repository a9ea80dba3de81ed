/*
 * sbx: sandboxes for code that nobody has read.
 *
 * Every call blocks, and keeps all open sandboxes served while it does. A call that can fail
 * returns false or NULL and fills in its sbx_error. Zero in an options struct means the default,
 * so initialise them by field name. A loop and all that was made from it belong to one thread.
 */
#ifndef SBX_H
#define SBX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SBX_API __attribute__((visibility("default")))

SBX_API const char *sbx_version(void);

typedef struct sbx_bytes {
    const char *data;
    size_t size;
} sbx_bytes;

/* Errors */

typedef enum sbx_code {
    SBX_OK,
    SBX_INVALID,
    SBX_CLOSED,
    SBX_CANCELLED,
    SBX_TIMEOUT,
    SBX_NOT_FOUND,
    SBX_IS_FOLDER,
    SBX_NOT_FOLDER,
    SBX_IS_PIPE,
    SBX_IS_DEVICE,
    SBX_DENIED,
    SBX_READ_ONLY,
    SBX_BAD_PATH,
    SBX_BAD_ARCHIVE,
    SBX_TOO_LARGE,
    SBX_TOO_MANY,
    SBX_DISK_FULL,
    SBX_SYSTEM,
    SBX_NETWORK,
    SBX_NO_ENGINE,
    SBX_ENGINE,
    SBX_UNSUPPORTED,
    SBX_NO_IMAGE,
    SBX_NO_REGISTRY,
    SBX_BUILD_FAILED,
    SBX_SANDBOX_LOST,
    SBX_OUT_OF_MEMORY,
    SBX_LEFTOVERS,
} sbx_code;

typedef enum sbx_blame {
    SBX_BLAME_INFRASTRUCTURE, /* the engine, the network or this machine */
    SBX_BLAME_CALLER,
    SBX_BLAME_MODEL, /* whatever ran in the sandbox, or what it left there */
} sbx_blame;

typedef struct sbx_error {
    sbx_code code;
    sbx_blame blame;
    char message[4096];
} sbx_error;

/* The code as Lua sees it, such as "not_found". */
SBX_API const char *sbx_code_name(sbx_code code);

/* The event loop */

typedef struct sbx_loop sbx_loop;

SBX_API sbx_loop *sbx_loop_new(sbx_error *error);
SBX_API void sbx_loop_free(sbx_loop *loop);

/* Engines */

typedef struct sbx_engine sbx_engine;

typedef struct sbx_engine_options {
    const char *name;      /* "auto" (the default), "docker" or "local" */
    bool ephemeral;        /* remove the images it makes as they are closed */
    bool allow_unenforced; /* run even where the pids, memory or CPU limit cannot hold */
} sbx_engine_options;

SBX_API sbx_engine *sbx_engine_open(sbx_loop *loop, const sbx_engine_options *options,
                                    sbx_error *error);

/* Removes the run's sandboxes and checks that they are gone. The error names all that are not. */
SBX_API bool sbx_engine_close(sbx_engine *engine, sbx_error *error);

/* Closes the engine if need be. Free its images first. */
SBX_API void sbx_engine_free(sbx_engine *engine);

/* Images */

typedef struct sbx_image sbx_image;

/* The image of that name, pulled if the engine lacks it. */
SBX_API sbx_image *sbx_image_pull(sbx_engine *engine, const char *name, sbx_error *error);
SBX_API const char *sbx_image_id(const sbx_image *image);

/* On an ephemeral engine, removes the image unless another run uses it or wants it kept. */
SBX_API bool sbx_image_close(sbx_image *image, sbx_error *error);
SBX_API void sbx_image_free(sbx_image *image);

/* Sandboxes */

typedef struct sbx_sandbox sbx_sandbox;

typedef struct sbx_limits {
    uint64_t pids;   /* processes and threads; 256 */
    uint64_t memory; /* bytes; 2 GiB */
    uint64_t disk;   /* bytes; 4 GiB */
    double cpus;     /* 1 */
} sbx_limits;

typedef struct sbx_tmpfs {
    const char *path;
    uint64_t size;
} sbx_tmpfs;

typedef struct sbx_mount {
    const char *source; /* an absolute path on the engine's machine */
    const char *target;
    bool writable;
} sbx_mount;

typedef struct sbx_sandbox_options {
    sbx_limits limits;
    bool network;
    bool read_only;
    const char *user;
    const char *cwd;
    const char *const *env;    /* "NAME=value", up to a NULL */
    const char *const *labels; /* "name=value", up to a NULL */
    const sbx_tmpfs *tmpfs;
    size_t tmpfs_count;
    const sbx_mount *mounts;
    size_t mount_count;
} sbx_sandbox_options;

SBX_API sbx_sandbox *sbx_sandbox_open(sbx_image *image, const sbx_sandbox_options *options,
                                      sbx_error *error);

/* Returns once the engine confirms that the sandbox is gone. Closing twice is harmless. */
SBX_API bool sbx_sandbox_close(sbx_sandbox *sandbox, sbx_error *error);

/* Never blocks: a sandbox that is still open is removed in the background. */
SBX_API void sbx_sandbox_free(sbx_sandbox *sandbox);

SBX_API bool sbx_sandbox_pause(sbx_sandbox *sandbox, sbx_error *error);
SBX_API bool sbx_sandbox_resume(sbx_sandbox *sandbox, sbx_error *error);
SBX_API bool sbx_sandbox_kill_all(sbx_sandbox *sandbox, sbx_error *error);

/* Commands */

#define SBX_KEEP_NOTHING SIZE_MAX

typedef struct sbx_command {
    const char *const *argv; /* up to a NULL */
    const char *const *env;  /* "NAME=value", up to a NULL; added to the sandbox's */
    const char *cwd;
    sbx_bytes input;
    double timeout;    /* seconds; 600 */
    size_t max_stdout; /* bytes kept, or SBX_KEEP_NOTHING; 1 MiB */
    size_t max_stderr;
    bool keep_head; /* keep the start alone, not the first half and the last half */
    bool kill_on_overflow;
} sbx_command;

typedef struct sbx_output {
    sbx_bytes kept;
    uint64_t total; /* more than kept.size if it was cut */
} sbx_output;

typedef struct sbx_result {
    int code;   /* -1 if a signal ended it */
    int signal; /* 0 if it exited */
    bool timed_out;
    bool oom_killed;
    bool pids_exhausted;
    bool disk_full;
    double seconds;
    sbx_output out;
    sbx_output err;
} sbx_result;

/* How the command ended is in the result; NULL means that the sandbox or the call was at fault. */
SBX_API sbx_result *sbx_exec(sbx_sandbox *sandbox, const sbx_command *command, sbx_error *error);
SBX_API void sbx_result_free(sbx_result *result);

/* Files */

/* The file's bytes and then a NUL, for the caller to free(). */
SBX_API char *sbx_read(sbx_sandbox *sandbox, const char *path, size_t max_size, size_t *size,
                       sbx_error *error);

/* Makes the parent folders too. */
SBX_API bool sbx_write(sbx_sandbox *sandbox, const char *path, sbx_bytes content, sbx_error *error);

#ifdef __cplusplus
}
#endif

#endif
