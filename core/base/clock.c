#include "base/clock.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

#define NANOSECONDS_BETWEEN_READINGS 100000000L
#define NANOSECONDS_IN_A_SECOND 1000000000L

/* The most that one gap between readings counts for, and so the most that a stop costs. */
#define LONGEST_GAP_SECONDS 0.25

struct clock_watch {
    pthread_t thread;
    pid_t process;
    sem_t started;
    sem_t unwanted;
};

/* A stop is the whole process's, so all its loops share these. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned watches;
static double last_reading;
static double time_stopped;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* Whichever thread is first to read after a stop takes it out. The caller holds the lock. */
static double read_clock(void)
{
    double reading = system_time();
    if (watches > 0 && reading - last_reading > LONGEST_GAP_SECONDS)
        time_stopped += reading - last_reading - LONGEST_GAP_SECONDS;
    last_reading = reading;
    return reading - time_stopped;
}

double now(void)
{
    lock();
    double time = read_clock();
    unlock();
    return time;
}

double clock_time_stopped(void)
{
    lock();
    read_clock();
    double stopped = time_stopped;
    unlock();
    return stopped;
}

static void *keep_reading(void *argument)
{
    struct clock_watch *watch = argument;
    struct timespec next;
    sem_post(&watch->started);
    do {
        now();
        clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_nsec += NANOSECONDS_BETWEEN_READINGS;
        next.tv_sec += next.tv_nsec / NANOSECONDS_IN_A_SECOND;
        next.tv_nsec %= NANOSECONDS_IN_A_SECOND;
    } while (sem_clockwait(&watch->unwanted, CLOCK_MONOTONIC, &next) != 0);
    return NULL;
}

/* No thread survives a fork, and without one every long wait would look like a stop. */
static void forget_watches(void)
{
    watches = 0;
    unlock();
}

static void prepare_for_forks(void)
{
    pthread_atfork(lock, unlock, forget_watches);
}

/* The thread blocks every signal, so that each still goes to one of the program's own. */
static int start_thread(struct clock_watch *watch)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&watch->thread, NULL, keep_reading, watch);
    /* A thread that is starting may hold locks that the child of a fork would need. */
    while (!failure && sem_wait(&watch->started) != 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

struct clock_watch *clock_watch_start(sbx_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    struct clock_watch *watch = allocate(sizeof *watch, error);
    if (!watch)
        return NULL;
    watch->process = getpid();
    sem_init(&watch->started, 0, 0);
    sem_init(&watch->unwanted, 0, 0);
    errno = start_thread(watch);
    if (errno) {
        error_set_errno(error, "cannot start the clock's thread");
        free(watch);
        return NULL;
    }
    lock();
    read_clock();
    watches++;
    unlock();
    return watch;
}

void clock_watch_stop(struct clock_watch *watch)
{
    if (watch && watch->process == getpid()) {
        lock();
        watches--;
        unlock();
        sem_post(&watch->unwanted);
        pthread_join(watch->thread, NULL);
    }
    free(watch);
}
