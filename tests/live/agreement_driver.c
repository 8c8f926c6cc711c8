/* Lets a test put times of its own to the recorder's check of slices against whole rounds. */
#include "base/messages.h"
#include "session/slices/agreement.h"

char *text_of(const char *format, ...)
{
	return (char *)format;
}

static struct timed_rounds rounds_of(const double (*seconds)[2], int count)
{
	struct timed_rounds rounds = { .count = count };

	for (int i = 0; i < count; i++)
		for (int side = 0; side < 2; side++)
			rounds.times[i][side].wall_ns = rounds.times[i][side].cpu_ns =
				seconds[i][side] * 1e9;
	return rounds;
}

int gives_up(const double (*sliced)[2], const double (*whole)[2])
{
	struct options options = { .modes = (struct mode[2]){}, .mode_count = 2 };
	struct timed_rounds in_slices = rounds_of(sliced, CHECK_ROUNDS);
	struct timed_rounds first = rounds_of(whole, CHECK_ROUNDS);
	struct timed_rounds all = rounds_of(whole, MOST_CHECK_ROUNDS);

	return disagreement(&options, &in_slices, &first, ENOUGH_TO_DOUBT) &&
	       disagreement(&options, &in_slices, &all, ENOUGH_TO_GIVE_UP);
}
