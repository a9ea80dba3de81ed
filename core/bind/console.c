/* The terminal on the host's stdin, for a person who works in a sandbox. */
#include "bind/bind.h"

#include "base/file.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>

/* Undoes a killed editor's colours, hidden cursor, keypad, mouse, paste marks and second screen. */
#define PLAIN_SCREEN                                                                               \
    "\033[0m\033[?25h\033[?1l\033>\033[?1000l\033[?1002l\033[?1003l\033[?1004l\033[?1006l"         \
    "\033[?2004l\033[?1047l"

/*
 * Raw mode is undone by a keeper: a child that waits for the end of a pipe. So it is undone however
 * this process ends, by SIGKILL too, and no signal needs a handler.
 */
struct console {
    struct termios usual;
    struct termios raw;
    pid_t keeper;
    int lifeline;
};

static _Noreturn void keep(const struct console *console, int lifeline)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    dup2(lifeline, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    (void)!read(STDERR_FILENO, &(char){0}, 1);

    /* After a kill, the user's shell may have the terminal already, and have set it up anew. */
    struct termios present;
    if (tcgetattr(STDIN_FILENO, &present) == 0 && present.c_lflag == console->raw.c_lflag)
        tcsetattr(STDIN_FILENO, TCSANOW, &console->usual);
    if (isatty(STDOUT_FILENO))
        file_write_all(STDOUT_FILENO, bytes_of(PLAIN_SCREEN));
    _exit(0);
}

static bool make_raw(struct console *console, sbx_error *error)
{
    int ends[2];
    console->lifeline = -1;
    if (tcgetattr(STDIN_FILENO, &console->usual) != 0 || pipe2(ends, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot use the terminal");
    scoped_fd int keepers_end = ends[0];
    console->lifeline = ends[1];
    console->raw = console->usual;
    cfmakeraw(&console->raw);
    console->keeper = fork();
    if (console->keeper == 0)
        keep(console, keepers_end);
    return (console->keeper > 0 && tcsetattr(STDIN_FILENO, TCSADRAIN, &console->raw) == 0) ||
           fail_errno(error, "cannot use the terminal");
}

static void restore(void *object)
{
    struct console *console = object;
    close_fd(&console->lifeline);
    while (console->keeper > 0 && waitpid(console->keeper, NULL, 0) < 0 && errno == EINTR)
        continue;
    free(console);
}

/* What is typed within the time-out, which may be nothing; false once the terminal has gone. */
static int read_keys(lua_State *L)
{
    sbx_error error;
    char keys[4096];
    if (!loop_wait_fd(bind_loop(L), STDIN_FILENO, EV_READ, check_deadline(L, 2), &error))
        return return_bytes(L, error.code == SBX_TIMEOUT, &(sbx_bytes){"", 0}, &error);
    ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
    bool gone = count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN);
    sbx_bytes typed = {gone ? NULL : keys, count > 0 ? (size_t)count : 0};
    return return_bytes(L, true, &typed, NULL);
}

/* The terminal is raw until the handle is closed. */
static int raw_console(lua_State *L)
{
    static const luaL_Reg methods[] = {{"read", read_keys}, {0}};
    static const struct handle_kind kind = {"sbx.console", restore, methods};
    sbx_error error;
    void **object = handle_push(L, &kind, 0, 0);
    *object = allocate(sizeof(struct console), &error);
    return *object && make_raw(*object, &error) ? 1 : return_failure(L, &error);
}

/* Rows and columns, or nothing if stdin is no terminal. */
static int console_size(lua_State *L)
{
    struct winsize size;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    lua_pushinteger(L, size.ws_row);
    lua_pushinteger(L, size.ws_col);
    return 2;
}

const luaL_Reg console_functions[] = {
    {"raw_console", raw_console},
    {"console_size", console_size},
    {0},
};
