/*
 * The host's now(), which leaves out the time in which the process is stopped.
 *
 * SIGSTOP cannot be caught, and SIGCONT belongs to the program that embeds us. So a thread reads
 * the clock ten times a second, and a longer gap between two readings can only be a stop.
 */
#pragma once

#include "base/error.h"

struct clock_watch;

/* While there is no watch, a stop counts like any other time. */
struct clock_watch *clock_watch_start(sbx_error *error);
void clock_watch_stop(struct clock_watch *watch);

/* The seconds that now() has left out so far. */
double clock_time_stopped(void);
