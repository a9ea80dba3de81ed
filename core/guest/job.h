/* A job is the guest's side of one channel: a command, a transfer of files, or a connection. */
#pragma once

#include "wire/frame.h"
#include "wire/message.h"

#include <poll.h>
#include <sys/queue.h>

#define JOB_WATCHES 3

struct job {
    const struct job_ops *ops;
    struct flow flow;
    bool closed;   /* by the host, which reads no more of it */
    bool answered; /* with FRAME_DONE or FRAME_FAILED */
    struct pollfd watches[JOB_WATCHES];
    double wake_at;
    LIST_ENTRY(job) link;
};

struct job_ops {
    /* Optional. A frame from the host, other than credit and closing. */
    void (*receive)(struct job *job, const struct frame *frame);
    /* Optional. Does what needs no waiting, and sets `watches` and `wake_at` for the rest. */
    void (*advance)(struct job *job);
    void (*free)(struct job *job);
};

LIST_HEAD(job_list, job);

extern struct job_list jobs;
extern struct buffer to_host;

/* A zeroed struct of `size` bytes that starts with a struct job, added to the list. */
void *job_new(size_t size, const struct job_ops *ops, uint32_t channel);
struct job *job_find(uint32_t channel);

/* Frees the jobs that are closed and watch nothing. */
void jobs_sweep(void);

/* Whether the host is ready for more of the job's output. */
bool job_may_send(const struct job *job);

void job_done(struct job *job, sbx_bytes payload);
void job_failed(struct job *job, const sbx_error *error);

/* Answers a request that needs no job. `error` is NULL if it went well. */
void answer(uint32_t channel, const sbx_error *error);

/* Ends the guest, and with it the sandbox. The host quotes the reason. */
PRINTF_LIKE(1) _Noreturn void give_up(const char *format, ...);
