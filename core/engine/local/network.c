#include "engine/local/network.h"

#include "base/path.h"
#include "engine/local/helper.h"

#define SECONDS_TO_CONNECT 30

pid_t network_connect(sbx_loop *loop, pid_t inside, sbx_error *error)
{
    struct path target = path_of("%d", inside);
    struct helper slirp = {
        .program.argv =
            (const char *[]){"slirp4netns", "--configure", "--mtu=65520", "--disable-host-loopback",
                             "--enable-seccomp", "--ready-fd=3", target.text, "eth0", NULL},
        .program.fate = FATE_KILLED,
        .seconds_to_start = SECONDS_TO_CONNECT,
        .failure_code = SBX_UNSUPPORTED,
        .failure = "a network needs slirp4netns and /dev/net/tun",
    };
    if (!helper_start(loop, &slirp, error))
        return -1;
    close_fd(&slirp.channel);
    return slirp.pid;
}
