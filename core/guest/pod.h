/*
 * The guest in a pod, where only an exec'd process gets a stream that stays out of the node's logs.
 *
 * That process must live as long as the stream, so it runs in a second container, out of the
 * commands' reach, and hands its stdin and stdout to the guest over a socket. Process 1 of that
 * container holds it open until the guest ends.
 */
#pragma once

#include "wire/message.h"

/* If it is given a folder, it first copies that to GUEST_OPENED_FOLDER. */
_Noreturn void pod_hold(const char *folder);
_Noreturn void pod_hand_over(void);

/*
 * Takes the stream, sets up what a pod does not enforce, and sends the greeting. The arguments are
 * those of GUEST_IN_POD.
 */
void pod_enter(char *const arguments[GUEST_IN_POD_ARGUMENTS]);
