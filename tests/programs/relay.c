/*
 * relay TURNS, on one CPU: a process that only computes is preempted so many times by "brief",
 * which at once hands the CPU to "lengthy" for 5 ms.
 */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "actions.h"

static int tokens[2];

static void be_brief(void)
{
	sleep_ms(10);
	must(write(tokens[1], "", 1));
}

static void be_lengthy(void)
{
	long end_ns;
	char token;

	must(read(tokens[0], &token, 1));
	end_ns = clock_ns(CLOCK_MONOTONIC) + 5 * MILLISECOND;
	while (clock_ns(CLOCK_MONOTONIC) < end_ns)
		;
}

static void take_priority(int priority)
{
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }));
}

static pid_t start(const char *name, int priority, void (*turn)(void), long turns)
{
	pid_t child = must(fork());

	if (child)
		return child;
	must(prctl(PR_SET_NAME, name));
	take_priority(priority);
	while (turns--)
		turn();
	_exit(0);
}

int main(int argc, char **argv)
{
	long turns = number_argument(argc, argv, 1, "TURNS");
	pid_t lengthy;
	int status;

	must(pipe(tokens));
	take_priority(3); /* the children inherit it, and so get to run */
	lengthy = start("lengthy", 2, be_lengthy, turns);
	start("brief", 3, be_brief, turns);
	take_priority(1);
	while (!must(waitpid(lengthy, &status, WNOHANG)))
		compute(10000);
	must(wait(NULL));
	return !!status;
}
