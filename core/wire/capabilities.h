/* What root has in a sandbox with capabilities: Docker's default set, less MKNOD and NET_RAW. */
#pragma once

/* clang-format off */
#define CONTAINER_CAPABILITIES(EACH) \
    EACH(AUDIT_WRITE)                \
    EACH(CHOWN)                      \
    EACH(DAC_OVERRIDE)               \
    EACH(FOWNER)                     \
    EACH(FSETID)                     \
    EACH(KILL)                       \
    EACH(NET_BIND_SERVICE)           \
    EACH(SETFCAP)                    \
    EACH(SETGID)                     \
    EACH(SETPCAP)                    \
    EACH(SETUID)                     \
    EACH(SYS_CHROOT)
/* clang-format on */
