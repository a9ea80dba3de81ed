#include "engine/local/helper.h"

#include <event2/event.h>
#include <sys/socket.h>

bool helper_start(sbx_loop *loop, struct helper *helper, sbx_error *error)
{
    scoped_fd int input = file_in_memory(helper->program.input);
    scoped_fd int output = file_in_memory(bytes_of(""));
    scoped_pair int ends[2] = {-1, -1};
    if (input < 0 || output < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(error, "cannot start %s", helper->program.argv[0]);
    helper->pid =
        program_start(&helper->program, (int[]){input, output, output, ends[1]}, 4, error);
    close_fd(&ends[1]);
    if (helper->pid < 0)
        return false;

    if (loop_wait_fd(loop, ends[0], EV_READ, now() + helper->seconds_to_start, error)) {
        if (read(ends[0], helper->greeting, sizeof helper->greeting - 1) > 0) {
            helper->channel = ends[0];
            ends[0] = -1;
            return true;
        }
        char said[1000] = "";
        (void)!pread(output, said, sizeof said - 1, 0);
        error_set(error, helper->failure_code, "%s: %s", helper->failure, said);
    }
    program_stop(loop, helper->pid);
    return false;
}
