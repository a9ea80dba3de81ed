/* What becomes of a program whose host dies between the fork and the exec. */
#include "testing.h"

#include "base/file.h"
#include "base/program.h"

#include <signal.h>
#include <sys/wait.h>

static const char *outlive_host(const void *host)
{
    kill(*(const pid_t *)host, SIGKILL);
    while (getppid() == *(const pid_t *)host)
        usleep(1000);
    return NULL;
}

static bool runs_with(enum fate fate)
{
    scoped_pair int out[2] = {-1, -1};
    assert_int_equal(pipe(out), 0);
    pid_t host = fork();
    assert_true(host >= 0);
    if (host == 0) {
        const struct program program = {
            .argv = (const char *[]){"echo", NULL},
            .fate = fate,
            .prepare = outlive_host,
            .context = &(pid_t){getpid()},
        };
        if (program_start(&program, (int[]){out[1], out[1]}, 2, &(sbx_error){0}) > 0)
            pause();
        _exit(1);
    }
    close_fd(&out[1]);
    waitpid(host, NULL, 0);
    return read(out[0], &(char){0}, 1) == 1;
}

static void it_runs_only_if_it_is_to_end_by_itself(void **state)
{
    (void)state;
    assert_false(runs_with(FATE_TERMINATED));
    assert_false(runs_with(FATE_KILLED));
    assert_true(runs_with(FATE_ENDS_BY_ITSELF));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_runs_only_if_it_is_to_end_by_itself)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
