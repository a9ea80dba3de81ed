/*
 * For an engine that starts the guest as root, and leaves it to become the sandbox's user.
 *
 * In a sandbox with capabilities the guest keeps them, to oversee every user's processes and files.
 * It has them in force only for that, and otherwise reads and writes as the sandbox's user would.
 */
#pragma once

#include "guest/accounts.h"

/* Neither returns if it cannot do its work. */

/*
 * Takes on the account, and gives up every capability for good. A guest that has unpacked other
 * users' files may keep the one that it needs to pack them again, which no command inherits.
 */
void privileges_drop(const struct account *account, bool sees_all_files);

/* Takes on the account, and leaves a usual container's capabilities to root's commands. */
void privileges_keep(const struct account *account);

bool privileges_are_kept(void);

/* Between these the guest may see all files and processes, if it kept the right. Pairs nest. */
void privileges_raise(void);
void privileges_lower(void);

/* For a new process, between fork and exec. It gets its three pipes too. False with errno set. */
bool privileges_switch(const struct account *account);
