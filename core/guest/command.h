/* A running command: its input, its capped output, its time-out and how it ended. */
#pragma once

#include "guest/job.h"

#include <sys/types.h>

/* Takes now what a command could later spoil. */
void commands_init(void);

void command_start(uint32_t channel, struct fields *request);
void command_note_exit(pid_t pid, int status);

/* Kills every process if the sandbox has written past its limit, and tells the commands why. */
void commands_enforce_disk_limit(void);
