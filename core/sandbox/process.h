/* A command in a sandbox, seen from the host. sbx_exec is one whose stdout is not streamed. */
#pragma once

#include "sandbox/sandbox.h"
#include "wire/message.h"

struct process;

/* How a command is asked to run, beyond sbx_command. Zero is the default. */
struct command_settings {
    const char *user;
    bool merges_stderr; /* into stdout */
};

sbx_result *process_exec(sbx_sandbox *sandbox, const sbx_command *command,
                         const struct command_settings *settings, sbx_error *error);

/*
 * Stdin stays open after `command->input`, and a timeout of 0 is none. Stdout waits, as in a pipe,
 * until it is read. The process must be freed before its sandbox.
 */
struct process *process_spawn(sbx_sandbox *sandbox, const sbx_command *command,
                              const struct command_settings *settings, sbx_error *error);

/* Waits only while a great deal of earlier input is still unread. */
bool process_write(struct process *process, sbx_bytes input, double deadline, sbx_error *error);
void process_close_input(struct process *process);

/* The line lasts until the next call. At the end of stdout its `data` is NULL. */
bool process_read_line(struct process *process, size_t max_size, double deadline, sbx_bytes *line,
                       sbx_error *error);

/* To the process and all that descend from it, but for any that the signal spares. */
void process_signal(struct process *process, struct signal signal);

/* Takes over the unread stdout, under the command's cap. The result belongs to the process. */
const sbx_result *process_wait(struct process *process, double deadline, sbx_error *error);

/* Never blocks. The guest kills a process that is still running. */
void process_free(struct process *process);
