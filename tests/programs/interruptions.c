/*
 * interruptions KIB: spin for half a second on that much stack, and print the share of the time
 * that brief interruptions took. Longer ones are other tasks', and count as no time at all.
 */
#include <alloca.h>
#include <stdio.h>

#include "actions.h"

#define SHORTEST_NS 500
#define LONGEST_NS 150000

int main(int argc, char **argv)
{
	long bytes = number_argument(argc, argv, 1, "KIB") << 10, own_ns = 0, taken_ns = 0;

	__asm__ volatile("" : : "r"(memset(alloca(bytes), 1, bytes)) : "memory");
	for (long last_ns = clock_ns(CLOCK_MONOTONIC); own_ns < 500 * MILLISECOND;) {
		long step_ns = clock_ns(CLOCK_MONOTONIC) - last_ns;

		last_ns += step_ns;
		if (step_ns < SHORTEST_NS)
			own_ns += step_ns;
		else if (step_ns < LONGEST_NS)
			taken_ns += step_ns;
	}
	printf("%f\n", (double)taken_ns / own_ns);
	return 0;
}
