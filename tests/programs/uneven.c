/* Workloads whose time does not follow their work in the plain way. */
#include <limits.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "actions.h"
#include "kerntax.h"

/* Round trips between two processes, until either limit is reached. */
static void ping_pong(long trips, long until_ns)
{
	int there[2], back[2];
	char ball = 0;

	must(pipe(there));
	must(pipe(back));
	if (!must(fork())) {
		close(there[1]);
		while (must(read(there[0], &ball, 1)))
			must(write(back[1], &ball, 1));
		_exit(0);
	}
	while (trips-- && clock_ns(CLOCK_MONOTONIC) < until_ns) {
		must(write(there[1], &ball, 1));
		must(read(back[0], &ball, 1));
	}
	close(there[1]);
	must(wait(NULL));
}

static bool under_ibpb(void)
{
	return prctl(PR_GET_SPECULATION_CTRL, PR_SPEC_INDIRECT_BRANCH, 0, 0, 0) & PR_SPEC_DISABLE;
}

static void timed(long milliseconds)
{
	ping_pong(LONG_MAX, clock_ns(CLOCK_MONOTONIC) + milliseconds * MILLISECOND);
}

/* Under IBPB the set-up switches five times as often, and each tick makes twice the calls. */
static void set_up(long trips)
{
	bool costly = under_ibpb();

	ping_pong(costly ? 5 * trips : trips, LONG_MAX);
	for (int tick = 0; tick < 50; tick++) {
		kerntax_tick_begin();
		null_syscalls(costly ? 202 : 101);
		kerntax_tick_end();
	}
}

int main(int argc, char **argv)
{
	const struct action actions[] = { { "timed", timed }, { "set-up", set_up }, {} };

	chosen(actions, argc, argv)->run(argc > 2 ? atol(argv[2]) : 0);
	return 0;
}
