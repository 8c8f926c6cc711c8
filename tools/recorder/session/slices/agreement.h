/* Checking the bare runs that were made in slices against whole ones. */
#ifndef KERNTAX_AGREEMENT_H
#define KERNTAX_AGREEMENT_H

#include "session/run.h"

#define CHECK_ROUNDS 5
/* A doubt after those is settled with this many whole rounds in all. */
#define MOST_CHECK_ROUNDS 10

enum evidence {
	ENOUGH_TO_DOUBT,
	ENOUGH_TO_GIVE_UP,
};

struct timed_rounds {
	struct side_time times[MOST_CHECK_ROUNDS][MAX_SIDES];
	int count;
};

/* By what share of their length the sides may grow before an `effect`, in logs, is too diluted. */
double tolerable_stretch(double effect);

/* NULL, or how they disagree, as a clause. */
char *disagreement(const struct options *options, const struct timed_rounds *sliced,
		   const struct timed_rounds *whole, enum evidence evidence);

#endif
