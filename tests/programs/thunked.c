/*
 * Work whose thunks are all paid for by one known function, or are hidden. The Makefile builds it
 * with the compiler's thunks and without frame pointers, and as `unthunked` with neither.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLED static __attribute__((noipa))

static volatile unsigned long total;

CALLED unsigned long leaf(unsigned long value)
{
	total += value;
	return value + 1;
}

/* Its first instruction is a push, which moves the return address. */
CALLED unsigned long saves_a_register(unsigned long value)
{
	__asm__ volatile("" ::: "rbx");
	total += value;
	return value + 1;
}

/* Each step waits for the one before, so the CPU is through the thunks before it needs to be. */
CALLED unsigned long long_chain(unsigned long value)
{
#pragma GCC unroll 48
	for (int i = 0; i < 48; i++)
		value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
	return value;
}

CALLED void is_returned_to(long count)
{
	for (unsigned long value = 0; count--;)
		value += leaf(value) >> 3;
}

CALLED void branches(unsigned long (*target)(unsigned long), long count)
{
	for (unsigned long value = 1; count--;)
		value ^= target(value) >> 1;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? atol(argv[2]) : 0;

	if (count && !strcmp(argv[1], "returns")) {
		is_returned_to(count);
	} else if (count && !strcmp(argv[1], "branches")) {
		branches(leaf, count / 2);
		branches(saves_a_register, count / 2);
	} else if (count && !strcmp(argv[1], "hidden")) {
		branches(long_chain, count);
	} else {
		fputs("usage: thunked returns|branches|hidden COUNT\n", stderr);
		return 2;
	}
	return 0;
}
