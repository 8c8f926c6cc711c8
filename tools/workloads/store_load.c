/*
 * Stores whose addresses are known late, each followed by a load from elsewhere. The CPU lets the
 * load go first unless SSBD forbids it. The loop never enters the kernel.
 */
#include "workload.h"

static volatile unsigned long cells[128];

int main(int argc, char **argv)
{
	unsigned long iterations = number_argument(argc, argv, 1, "ITERATIONS"), sum = 0;

	for (unsigned long i = 0; i < iterations; i++) {
		unsigned long late = (i + sum) * 0x9e3779b97f4a7c15UL * (i | 1) * (i | 2);

		cells[late >> 58] = i;
		sum += cells[64 + i % 64];
	}
	return sum != 0;
}
