#include "session/slices/own_clock.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/messages.h"

int64_t own_clock_start(struct own_clock *clock, int64_t time_ns)
{
	struct turn *turn;

	clock->turns = allocated(reallocarray(clock->turns, clock->count + 1, sizeof(*turn)));
	turn = &clock->turns[clock->count++];
	*turn = (struct turn){ .start_ns = time_ns, .end_ns = FOR_EVER };
	if (clock->count > 1)
		turn->frozen_ns = turn[-1].frozen_ns + time_ns - turn[-1].end_ns;
	return turn->frozen_ns;
}

void own_clock_stop(struct own_clock *clock, int64_t time_ns)
{
	clock->turns[clock->count - 1].end_ns = time_ns;
}

int64_t own_clock_used_ns(const struct own_clock *clock)
{
	const struct turn *last = clock->count ? &clock->turns[clock->count - 1] : NULL;

	return last ? last->end_ns - last->frozen_ns - clock->turns->start_ns : 0;
}

int64_t own_clock_read(const struct own_clock *clock, int64_t time_ns)
{
	size_t low = 0, high = clock->count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (clock->turns[middle].start_ns <= time_ns)
			low = middle;
		else
			high = middle;
	}
	return MIN(time_ns, clock->turns[low].end_ns) - clock->turns[low].frozen_ns;
}
