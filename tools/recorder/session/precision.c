#include "session/precision.h"

#include <math.h>
#include <stdbool.h>

/* As in statistics/intervals.py. */
#define ROUNDS_LOST_TO_STOPPING 4
#define ROUNDS_TO_SEE_DRIFT 10

#define BEYOND_ANY_PLAN 1e9

/* Abramowitz and Stegun, 26.7.5. From 9 degrees of freedom on, it has five digits. */
static double t_quantile(double freedom)
{
	double z = 1.959963984540054, zz = z * z;
	double first = (zz + 1) / 4, second = ((5 * zz + 16) * zz + 3) / 96;
	double third = (((3 * zz + 19) * zz + 17) * zz - 15) / 384;
	double fourth = ((((79 * zz + 776) * zz + 1482) * zz - 1920) * zz - 945) / 92160;

	return z *
	       (1 + (first + (second + (third + fourth / freedom) / freedom) / freedom) / freedom);
}

/* Of `rounds` values with this variance, each of which is `worth` part of an independent one. */
static double log_width(double variance, double worth, double rounds)
{
	double count = fmax(fmin(rounds, 3), rounds * worth);

	if (rounds >= LEAST_ROUNDS_TO_BE_SURE)
		variance *= 1 + ROUNDS_LOST_TO_STOPPING / rounds;
	return t_quantile(count - 1) * sqrt(variance / count);
}

/* The count at which the same spread would give `wanted`. */
static double rounds_for(double variance, double worth, double rounds, double wanted)
{
	double enough = rounds;

	while (enough < BEYOND_ANY_PLAN && log_width(variance, worth, enough) > wanted)
		enough += ceil(enough / 100);
	return enough;
}

static double time_of(const struct readings *r, int round, int side)
{
	return r->times[round * r->sides + side];
}

static double mean_of(const struct readings *r, int side)
{
	double sum = 0;

	for (int round = 0; round < r->rounds; round++)
		sum += time_of(r, round, side);
	return sum / r->rounds;
}

static struct estimate compared(const struct readings *r, int side, int baseline, struct goal goal)
{
	double before = mean_of(r, baseline), after = mean_of(r, side), ratio = after / before;
	/* The interval's upper half is the longer one. */
	double wanted = fmax(log1p(goal.precision / fmax(ratio, 1)),
			     goal.share_of_effect * fabs(log(ratio)));
	double variance = 0;

	for (int round = 0; round < r->rounds; round++) {
		double pull =
			time_of(r, round, side) / after - time_of(r, round, baseline) / before;

		variance += pull * pull / (r->rounds - 1);
	}
	return (struct estimate){ side, ratio, log_width(variance, 1, r->rounds),
				  rounds_for(variance, 1, r->rounds, wanted) };
}

/* Nothing cancels a slow spell here, so neighbours that are plainly alike count as fewer. */
static struct estimate alone(const struct readings *r, struct goal goal)
{
	double mean = mean_of(r, 0), count = r->rounds, squares = 0, products = 0, last = 0;
	double likeness = 0, worth, variance;

	for (int round = 0; round < r->rounds; round++) {
		double error = time_of(r, round, 0) / mean - 1;

		squares += error * error;
		products += error * last;
		last = error;
	}
	if (count >= ROUNDS_TO_SEE_DRIFT && squares >= 1e-24)
		likeness = products / squares + 1 / count;
	likeness = likeness > 2 / sqrt(count) ? fmin(likeness * (1 + 3 / count), 1) : 0;
	worth = (1 - likeness) / (1 + likeness);
	variance = squares / (count - 1);
	return (struct estimate){ 0, 1, log_width(variance, worth, count),
				  rounds_for(variance, worth, count, log1p(goal.precision)) };
}

static void keep_weaker(struct estimate *weakest, struct estimate other)
{
	bool as_far = other.rounds_due == weakest->rounds_due;

	if (as_far ? other.log_width > weakest->log_width : other.rounds_due > weakest->rounds_due)
		*weakest = other;
}

struct estimate precision_weakest(const struct readings *r, struct goal goal)
{
	struct estimate weakest = {};

	if (r->sides == 1)
		return alone(r, goal);
	for (int side = 1; side < r->sides; side++) {
		int setting = side % r->settings;

		if (setting)
			keep_weaker(&weakest, compared(r, side, side - setting, goal));
		if (side >= r->settings)
			keep_weaker(&weakest, compared(r, side, setting, goal));
	}
	return weakest;
}
