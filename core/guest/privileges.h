/* For an engine that starts the guest as root, and leaves it to become the sandbox's user. */
#pragma once

/* Takes on these ids, and gives up every capability for good. It does not return if it cannot. */
void privileges_drop(const char *uid, const char *gid);
