#include "engine/local/network.h"

#include "base/path.h"
#include "base/program.h"

#include <event2/event.h>
#include <fcntl.h>

#define SECONDS_TO_CONNECT 30

pid_t network_connect(sbx_loop *loop, pid_t inside, sbx_error *error)
{
    scoped_fd int said = file_in_memory(bytes_of(""));
    scoped_pair int ready[2] = {-1, -1};
    if (said < 0 || pipe2(ready, O_CLOEXEC) != 0) {
        error_set_errno(error, "cannot start slirp4netns");
        return -1;
    }
    struct path target = path_of("%d", inside);
    const struct program program = {
        .argv =
            (const char *[]){"slirp4netns", "--configure", "--mtu=65520", "--disable-host-loopback",
                             "--enable-seccomp", "--ready-fd=3", target.text, "eth0", NULL},
        .fate = FATE_KILLED,
    };
    pid_t pid = program_start(&program, (int[]){said, said, said, ready[1]}, 4, error);
    close_fd(&ready[1]);
    if (pid < 0)
        return -1;

    char words[1000] = "";
    if (loop_wait_fd(loop, ready[0], EV_READ, now() + SECONDS_TO_CONNECT, error)) {
        if (read(ready[0], words, 1) == 1)
            return pid;
        (void)!pread(said, words, sizeof words - 1, 0);
        error_set(error, SBX_UNSUPPORTED, "a network needs slirp4netns and /dev/net/tun: %s",
                  words);
    }
    program_stop(loop, pid);
    return -1;
}
