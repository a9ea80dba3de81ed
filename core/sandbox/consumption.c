#include "sandbox/sandbox.h"

/* Far less than the guest's grace, since no score depends on the answer. */
#define SECONDS_TO_MEASURE 10

bool sandbox_measure(sbx_sandbox *sandbox, struct consumption *used, sbx_error *error)
{
    scoped_channel struct channel channel;
    if (!channel_open(&channel, &sandbox->link, FRAME_MEASURE, &(struct buffer){0}, error))
        return false;
    struct frame frame;
    double deadline = channel_deadline(&channel, now() + SECONDS_TO_MEASURE);
    while (!channel_poll(&channel, &frame))
        if (!channel_wait(&channel, deadline, error))
            return false;
    struct fields fields = {.rest = frame.payload};
    *used = take_consumption(&fields);
    return (frame.type == FRAME_DONE && !fields.malformed) ||
           link_distrust(&sandbox->link, "answered out of turn", error);
}
