/* A side's own clock, which stands still while the side is frozen. */
#ifndef KERNTAX_OWN_CLOCK_H
#define KERNTAX_OWN_CLOCK_H

#include <stddef.h>
#include <stdint.h>

struct own_clock {
	struct turn {
		int64_t start_ns;
		int64_t end_ns;
		int64_t frozen_ns; /* in all, before this turn */
	} * turns;
	size_t count;
};

/* Returns how far the clock is behind from now on. */
int64_t own_clock_start(struct own_clock *clock, int64_t time_ns);
void own_clock_stop(struct own_clock *clock, int64_t time_ns);
/* The length of the turns that have ended. */
int64_t own_clock_used_ns(const struct own_clock *clock);
/* What it showed at a time of the machine's clock. Up to its first stop, the two agree. */
int64_t own_clock_read(const struct own_clock *clock, int64_t time_ns);

#endif
