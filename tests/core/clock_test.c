/* The clock of a C program: it leaves out stops, and asks nothing of the program for that. */
#include "testing.h"

#include "base/clock.h"

#include <signal.h>
#include <sys/wait.h>

#define SECONDS_STOPPED 1

/* In a process of its own, which is forked from one with a loop, and is continued if it stops. */
static bool holds_in_child(bool (*check)(sbx_loop *inherited))
{
    sbx_error error;
    sbx_loop *loop = sbx_loop_new(&error);
    assert_non_null(loop);
    pid_t child = fork();
    if (child == 0)
        _exit(!check(loop));
    int status = -1;
    while (waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status)) {
        sleep(SECONDS_STOPPED);
        kill(child, SIGCONT);
    }
    sbx_loop_free(loop);
    return status == 0;
}

static bool stop_is_left_out(sbx_loop *inherited)
{
    sbx_error error;
    double lag = system_time() - now();
    sbx_loop *own = sbx_loop_new(&error);
    raise(SIGSTOP);
    return own && system_time() - now() - lag > SECONDS_STOPPED / 2.0;
}

static void leaves_out_a_stop(void **state)
{
    assert_true(holds_in_child(stop_is_left_out));
}

static bool sleep_is_counted(sbx_loop *inherited)
{
    double before = clock_time_stopped();
    usleep(400000);
    bool counted = clock_time_stopped() == before;
    sbx_loop_free(inherited);
    return counted;
}

static void runs_on_in_a_fork_that_has_no_thread(void **state)
{
    assert_true(holds_in_child(sleep_is_counted));
}

/* If the clock's thread did not block it too, the signal would go there and end the process. */
static void leaves_signals_to_the_program(void **state)
{
    sbx_error error;
    sbx_loop *loop = sbx_loop_new(&error);
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGUSR1);
    assert_int_equal(sigwaitinfo(&wanted, NULL), SIGUSR1);
    sbx_loop_free(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaves_out_a_stop),
        cmocka_unit_test(runs_on_in_a_fork_that_has_no_thread),
        cmocka_unit_test(leaves_signals_to_the_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
