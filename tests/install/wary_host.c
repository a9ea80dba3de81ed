/*
 * Calls sbx_lua_main with signals and a child of its own, under a timer that interrupts system
 * calls. Then prints the status, and whatever of those was disturbed.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <sbx_lua.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_STATUS 7

static volatile sig_atomic_t piped;
static int handlers_set;

/* Stands in front of the C library's, to notice even a handler that is put back afterwards. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    __typeof__(&sigaction) real = (__typeof__(&sigaction))dlsym(RTLD_NEXT, "sigaction");
    handlers_set += action != NULL;
    return real(number, action, old);
}

static void on_signal(int number)
{
    piped |= number == SIGPIPE;
}

struct signals {
    void (*handlers[NSIG])(int);
    sigset_t blocked;
};

static struct signals read_signals(void)
{
    struct signals signals = {0};
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        signals.handlers[number] = action.sa_handler;
    }
    sigprocmask(SIG_BLOCK, NULL, &signals.blocked);
    return signals;
}

static void set_up_signals(void)
{
    const struct sigaction handled = {.sa_handler = on_signal};
    sigaction(SIGPIPE, &handled, NULL);
    sigaction(SIGCHLD, &handled, NULL);
    sigaction(SIGALRM, &handled, NULL);
    signal(SIGINT, SIG_IGN);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    handlers_set = 0;
}

static void tick_every(long microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void print_changes(const struct signals *before)
{
    struct signals after = read_signals();
    for (int number = 1; number < NSIG; number++)
        if (after.handlers[number] != before->handlers[number] ||
            sigismember(&after.blocked, number) != sigismember(&before->blocked, number))
            printf(", signal %d", number);
}

int main(int argc, char **argv)
{
    (void)argc;
    set_up_signals();
    const struct signals before = read_signals();
    pid_t child = fork();
    if (child == 0)
        _exit(CHILD_STATUS);

    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    tick_every(500);
    printf("status %d", sbx_lua_main(L, (const char *const *)argv + 1));
    fputs(lua_gettop(L) == 0 ? "" : ", the stack", stdout);
    lua_close(L);
    tick_every(0);

    int status;
    bool is_ours = waitpid(child, &status, 0) == child && WEXITSTATUS(status) == CHILD_STATUS;
    fputs(is_ours ? "" : ", its child", stdout);
    fputs(waitpid(-1, NULL, WNOHANG) < 0 ? "" : ", a child left behind", stdout);
    fputs(piped ? ", SIGPIPE" : "", stdout);
    fputs(handlers_set ? ", sigaction" : "", stdout);
    print_changes(&before);
    return puts("") < 0;
}
