/*
 * The process that makes the local engine's sandboxes. A fork costs in proportion to the memory
 * and the libraries of whoever forks, and the guest's program, which this is a mode of, has next to
 * none. It prepares nothing ahead, and keeps nothing of one sandbox for another.
 */
#pragma once

/* Serves the orders of wire/plan.h, as the root of the engine's users, until the host goes. */
_Noreturn void launcher_serve(void);
