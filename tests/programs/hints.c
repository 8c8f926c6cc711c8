/*
 * Books to two keys in turn that begin by sharing a hint, for many such pairs. Prints the
 * bookings for a pair, and the most of them that took the slow way.
 */
#include <err.h>
#include <stdio.h>

#include "state_machine.h"

#define PAIRS 200
#define BOOKINGS 100000

static struct thread thread;

static long slow_bookings(const __u64 keys[2])
{
	long slow = 0;

	for (int i = 0; i < BOOKINGS; i++) {
		slow += !hinted_cell(&thread, keys[i % 2]);
		add_to_cell(&thread, keys[i % 2], 0, 1, 0);
	}
	if (thread.block.cells[0].count != BOOKINGS / 2 ||
	    thread.block.cells[1].count != BOOKINGS / 2)
		errx(1, "a booking was lost");
	return slow;
}

int main(void)
{
	long most = 0;

	stepped = &thread;
	for (int pair = 0; pair < PAIRS; pair++) {
		__u64 keys[] = { KEY(STATE(KIND_SYSCALL, 0, pair), 0, 0),
				 KEY(STATE(KIND_SWITCH, 0, 0), 0, 0) };
		long slow;

		thread.at = (struct position){ .slot = 1 };
		while (hint_for(&thread, keys[0]) != hint_for(&thread, keys[1]))
			keys[1] += KEY(0, 0, 1);
		slow = slow_bookings(keys);
		most = slow > most ? slow : most;
	}
	printf("%d %ld\n", BOOKINGS, most);
	return 0;
}
