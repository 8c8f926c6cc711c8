/* The one clock of a recording. BPF's bpf_ktime_get_ns() and the markers read it too. */
#ifndef KERNTAX_CLOCK_H
#define KERNTAX_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND 1000LL
#define MILLISECOND 1000000LL
#define SECOND 1000000000LL
#define FOR_EVER INT64_MAX

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	return clock_gettime(clock, &now) ? 0 : now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec timespec_of(int64_t time_ns)
{
	return (struct timespec){ time_ns / SECOND, time_ns % SECOND };
}

static inline void pause_ns(int64_t time_ns)
{
	struct timespec length = timespec_of(time_ns);

	nanosleep(&length, NULL);
}

#endif
