#include "session/slices/own_clock.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/order.h"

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
	size_t begun = COUNT_LEADING(i, clock->count, clock->turns[i].start_ns <= time_ns);
	size_t last = begun ? begun - 1 : 0;

	return MIN(time_ns, clock->turns[last].end_ns) - clock->turns[last].frozen_ns;
}
