/* many_stacks COUNT: sleep under COUNT stacks. Each spells its number in calls of zero and one. */
#include "actions.h"

#define KEPT __attribute__((noinline, noipa))
#define DIGITS 17
#define THREADS 251

static long count;

KEPT static void zero(long rest, int digits);
KEPT static void one(long rest, int digits);

/* Twice, in case the host stalls us for so long that one sleep is over before it begins. */
static inline __attribute__((always_inline)) void descend(long rest, int digits)
{
	struct timespec length = { 0, 3 * MILLISECOND };

	if (digits)
		(rest & 1 ? one : zero)(rest >> 1, digits - 1);
	for (int i = 0; !digits && i < 2; i++) {
		long number = SYS_nanosleep;

		/* Not through the C library, which may have no frame pointers. */
		__asm__ volatile("syscall"
				 : "+a"(number)
				 : "D"(&length), "S"(0L)
				 : "rcx", "r11", "memory");
	}
	__asm__ volatile("");
}

KEPT static void zero(long rest, int digits)
{
	descend(rest, digits);
}

KEPT static void one(long rest, int digits)
{
	descend(rest, digits);
}

static void *work(void *first)
{
	for (long number = (long)first; number < count; number += THREADS)
		descend(number, DIGITS);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	count = number_argument(argc, argv, 1, "COUNT");
	for (int i = 0; i < THREADS; i++)
		threads[i] = start_thread(work, i);
	for (int i = 0; i < THREADS; i++)
		join(threads[i]);
	return 0;
}
