/*
 * What programs built against libsbx.so.0 have compiled into them, on 64-bit Linux. This stops
 * compiling when sbx.h breaks them: mend the header as docs/embedding.md says, and only add here.
 */
#include <sbx.h>
#include <stdio.h>

#define SIZE(type, size) _Static_assert(sizeof(type) == (size), "the size of " #type)
#define FIELD(type, field, offset, size)                                                           \
    _Static_assert(offsetof(type, field) == (offset) &&                                            \
                       sizeof(__typeof__(((type *)0)->field)) == (size),                           \
                   #type "." #field)
#define VALUE(name, value) _Static_assert((name) == (value), #name)
#define FUNCTION(name, result, ...)                                                                \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name)

SIZE(sbx_bytes, 16);
FIELD(sbx_bytes, data, 0, 8);
FIELD(sbx_bytes, size, 8, 8);

SIZE(sbx_error, 4104);
FIELD(sbx_error, code, 0, 4);
FIELD(sbx_error, blame, 4, 4);
FIELD(sbx_error, message, 8, 4096);

SIZE(sbx_engine_options, 16);
FIELD(sbx_engine_options, name, 0, 8);
FIELD(sbx_engine_options, ephemeral, 8, 1);
FIELD(sbx_engine_options, allow_unenforced, 9, 1);

SIZE(sbx_limits, 32);
FIELD(sbx_limits, pids, 0, 8);
FIELD(sbx_limits, memory, 8, 8);
FIELD(sbx_limits, disk, 16, 8);
FIELD(sbx_limits, cpus, 24, 8);

SIZE(sbx_tmpfs, 16);
FIELD(sbx_tmpfs, path, 0, 8);
FIELD(sbx_tmpfs, size, 8, 8);

SIZE(sbx_mount, 24);
FIELD(sbx_mount, source, 0, 8);
FIELD(sbx_mount, target, 8, 8);
FIELD(sbx_mount, writable, 16, 1);

SIZE(sbx_sandbox_options, 104);
FIELD(sbx_sandbox_options, limits, 0, 32);
FIELD(sbx_sandbox_options, network, 32, 1);
FIELD(sbx_sandbox_options, read_only, 33, 1);
FIELD(sbx_sandbox_options, user, 40, 8);
FIELD(sbx_sandbox_options, cwd, 48, 8);
FIELD(sbx_sandbox_options, env, 56, 8);
FIELD(sbx_sandbox_options, labels, 64, 8);
FIELD(sbx_sandbox_options, tmpfs, 72, 8);
FIELD(sbx_sandbox_options, tmpfs_count, 80, 8);
FIELD(sbx_sandbox_options, mounts, 88, 8);
FIELD(sbx_sandbox_options, mount_count, 96, 8);

SIZE(sbx_command, 72);
FIELD(sbx_command, argv, 0, 8);
FIELD(sbx_command, env, 8, 8);
FIELD(sbx_command, cwd, 16, 8);
FIELD(sbx_command, input, 24, 16);
FIELD(sbx_command, timeout, 40, 8);
FIELD(sbx_command, max_stdout, 48, 8);
FIELD(sbx_command, max_stderr, 56, 8);
FIELD(sbx_command, keep_head, 64, 1);
FIELD(sbx_command, kill_on_overflow, 65, 1);

SIZE(sbx_output, 24);
FIELD(sbx_output, kept, 0, 16);
FIELD(sbx_output, total, 16, 8);

FIELD(sbx_result, code, 0, 4);
FIELD(sbx_result, signal, 4, 4);
FIELD(sbx_result, timed_out, 8, 1);
FIELD(sbx_result, oom_killed, 9, 1);
FIELD(sbx_result, pids_exhausted, 10, 1);
FIELD(sbx_result, disk_full, 11, 1);
FIELD(sbx_result, seconds, 16, 8);
FIELD(sbx_result, out, 24, 24);
FIELD(sbx_result, err, 48, 24);

VALUE(SBX_OK, 0);
VALUE(SBX_INVALID, 1);
VALUE(SBX_CLOSED, 2);
VALUE(SBX_CANCELLED, 3);
VALUE(SBX_TIMEOUT, 4);
VALUE(SBX_NOT_FOUND, 5);
VALUE(SBX_IS_FOLDER, 6);
VALUE(SBX_NOT_FOLDER, 7);
VALUE(SBX_IS_PIPE, 8);
VALUE(SBX_IS_DEVICE, 9);
VALUE(SBX_DENIED, 10);
VALUE(SBX_READ_ONLY, 11);
VALUE(SBX_BAD_PATH, 12);
VALUE(SBX_BAD_ARCHIVE, 13);
VALUE(SBX_TOO_LARGE, 14);
VALUE(SBX_TOO_MANY, 15);
VALUE(SBX_DISK_FULL, 16);
VALUE(SBX_SYSTEM, 17);
VALUE(SBX_NETWORK, 18);
VALUE(SBX_NO_ENGINE, 19);
VALUE(SBX_ENGINE, 20);
VALUE(SBX_UNSUPPORTED, 21);
VALUE(SBX_NO_IMAGE, 22);
VALUE(SBX_NO_REGISTRY, 23);
VALUE(SBX_BUILD_FAILED, 24);
VALUE(SBX_SANDBOX_LOST, 25);
VALUE(SBX_OUT_OF_MEMORY, 26);
VALUE(SBX_LEFTOVERS, 27);
VALUE(SBX_UNKNOWN_USER, 28);
VALUE(SBX_BLAME_INFRASTRUCTURE, 0);
VALUE(SBX_BLAME_CALLER, 1);
VALUE(SBX_BLAME_MODEL, 2);
VALUE(SBX_KEEP_NOTHING, SIZE_MAX);

FUNCTION(sbx_version, const char *, void);
FUNCTION(sbx_code_name, const char *, sbx_code);
FUNCTION(sbx_loop_new, sbx_loop *, sbx_error *);
FUNCTION(sbx_loop_free, void, sbx_loop *);
FUNCTION(sbx_engine_open, sbx_engine *, sbx_loop *, const sbx_engine_options *, sbx_error *);
FUNCTION(sbx_engine_close, bool, sbx_engine *, sbx_error *);
FUNCTION(sbx_engine_free, void, sbx_engine *);
FUNCTION(sbx_image_pull, sbx_image *, sbx_engine *, const char *, sbx_error *);
FUNCTION(sbx_image_id, const char *, const sbx_image *);
FUNCTION(sbx_image_close, bool, sbx_image *, sbx_error *);
FUNCTION(sbx_image_free, void, sbx_image *);
FUNCTION(sbx_sandbox_open, sbx_sandbox *, sbx_image *, const sbx_sandbox_options *, sbx_error *);
FUNCTION(sbx_sandbox_close, bool, sbx_sandbox *, sbx_error *);
FUNCTION(sbx_sandbox_free, void, sbx_sandbox *);
FUNCTION(sbx_sandbox_pause, bool, sbx_sandbox *, sbx_error *);
FUNCTION(sbx_sandbox_resume, bool, sbx_sandbox *, sbx_error *);
FUNCTION(sbx_sandbox_kill_all, bool, sbx_sandbox *, sbx_error *);
FUNCTION(sbx_exec, sbx_result *, sbx_sandbox *, const sbx_command *, sbx_error *);
FUNCTION(sbx_result_free, void, sbx_result *);
FUNCTION(sbx_read, char *, sbx_sandbox *, const char *, size_t, size_t *, sbx_error *);
FUNCTION(sbx_write, bool, sbx_sandbox *, const char *, sbx_bytes, sbx_error *);
FUNCTION(sbx_sandbox_open_with, sbx_sandbox *, sbx_image *, const sbx_sandbox_options *,
         const char *const *, sbx_error *);
FUNCTION(sbx_exec_with, sbx_result *, sbx_sandbox *, const sbx_command *, const char *const *,
         sbx_error *);
FUNCTION(sbx_sandbox_snapshot, sbx_image *, sbx_sandbox *, sbx_error *);

int main(void)
{
    return puts(sbx_version()) < 0;
}
