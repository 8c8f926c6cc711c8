#include "session/slices/agreement.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/messages.h"
#include "base/order.h"

/* What slices may be off by in any case: a point, or a tenth of the effect. */
#define TOLERANCE 0.01
#define TOLERATED_SHARE 0.1
/* A side that runs by the clock needs half its time in slices, or less. Noise does not do that. */
#define LEVEL_RATIO (2.0 / 3)

/* Student's t for 5% on both sides together, by the number of whole rounds; and 0.2% for ten. */
static const double t_to_doubt[CHECK_ROUNDS + 1] = { [3] = 4.30, 3.18, 2.78 };
#define T_TO_GIVE_UP 4.30

struct sample {
	double values[MOST_CHECK_ROUNDS]; /* in order of size */
	int count;
	double mean;
	double variance_of_mean;
};

typedef double figure(const struct side_time *round, int side);

static double log_wall(const struct side_time *round, int side)
{
	return log(round[side].wall_ns / (round[side].ops ?: 1));
}

static double log_cpu(const struct side_time *round, int side)
{
	return log(MAX(round[side].cpu_ns, 1) / (round[side].ops ?: 1));
}

static double log_ratio(const struct side_time *round, int side)
{
	return log_wall(round, side) - log_wall(round, 0);
}

static struct sample sample_of(const struct timed_rounds *rounds, figure *value, int side)
{
	struct sample sample = { .count = rounds->count };

	for (int i = 0; i < sample.count; i++) {
		sample.values[i] = value(rounds->times[i], side);
		sample.mean += sample.values[i] / sample.count;
	}
	for (int i = 0; i < sample.count && sample.count > 1; i++)
		sample.variance_of_mean +=
			pow(sample.values[i] - sample.mean, 2) / (sample.count - 1) / sample.count;
	qsort(sample.values, sample.count, sizeof(double), by_double);
	return sample;
}

/* The typical sliced run against the most favourable whole one. 1 if they are close enough. */
static double level_ratio(const struct timed_rounds *sliced, const struct timed_rounds *whole,
			  figure *value, int side)
{
	struct sample in_slices = sample_of(sliced, value, side);
	struct sample alone = sample_of(whole, value, side);
	double typical = in_slices.values[in_slices.count / 2];

	if (typical < alone.values[0] + log(LEVEL_RATIO) ||
	    in_slices.values[0] > alone.values[alone.count - 1] - log(LEVEL_RATIO))
		return exp(typical - alone.values[alone.count / 2]);
	return 1;
}

/*
 * Whole rounds are noisy, and may fall into clusters, where a few can look much steadier than they
 * are. So besides the t-test, all but one of them must lie on the same side of the slices.
 */
static bool ratios_differ(const struct sample *sliced, const struct sample *whole, double t)
{
	double gap = whole->mean - sliced->mean;
	int against = 0;

	for (int i = 0; i < whole->count; i++)
		against += (whole->values[i] - sliced->mean) * gap <= 0;
	return fabs(gap) > MAX(TOLERANCE, TOLERATED_SHARE * fabs(whole->mean)) && against <= 1 &&
	       fabs(gap) > t * sqrt(whole->variance_of_mean + sliced->variance_of_mean);
}

double tolerable_stretch(double effect)
{
	return effect ? MAX(TOLERANCE / fabs(effect), TOLERATED_SHARE) : INFINITY;
}

/* How much longer the baseline and `side` take in a sliced round than in a whole one. */
static double log_stretch(const struct side_time *sliced, const struct side_time *whole, int side)
{
	return (log_wall(sliced, 0) - log_wall(whole, 0) + log_wall(sliced, side) -
		log_wall(whole, side)) /
	       2;
}

/*
 * Sides that push each other out of the caches all take longer, which waters their ratio down. That
 * stretch stands out from the noise long before the ratios themselves do. Returns it, or 1 if it
 * is too uncertain or too small to matter to this effect.
 */
static double diluting_stretch(const struct timed_rounds *sliced, const struct timed_rounds *whole,
			       int side, double effect)
{
	double paired[MOST_CHECK_ROUNDS], overall = 0, stretch;
	int count = MIN(sliced->count, whole->count);

	for (int i = 0; i < count; i++)
		paired[i] = log_stretch(sliced->times[i], whole->times[i], side);
	for (int i = 0; i < whole->count; i++)
		overall += log_stretch(sliced->times[i % count], whole->times[i], side);
	qsort(paired, count, sizeof(*paired), by_double);
	stretch = exp(MIN(paired[count / 2], overall / whole->count));
	/* Little proof is asked for, because whole rounds can resolve an effect that is this large.
	 */
	if (exp(paired[count / CHECK_ROUNDS]) < 1 + TOLERATED_SHARE / 2)
		return 1;
	return stretch - 1 > tolerable_stretch(effect) ? stretch : 1;
}

char *disagreement(const struct options *o, const struct timed_rounds *sliced,
		   const struct timed_rounds *whole, enum evidence evidence)
{
	double t = evidence == ENOUGH_TO_DOUBT ? t_to_doubt[whole->count] : T_TO_GIVE_UP;

	for (int side = 0; side < o->mode_count; side++) {
		struct sample in_slices = sample_of(sliced, log_ratio, side);
		struct sample alone = sample_of(whole, log_ratio, side);
		double level = level_ratio(sliced, whole, log_cpu, side);
		const char *name = o->modes[side].name;

		/* One busy moment of the machine can double a wall time. */
		if (level == 1 && sliced->count >= 3)
			level = level_ratio(sliced, whole, log_wall, side);
		if (level == 1 && sliced->count >= 3)
			level = diluting_stretch(sliced, whole, side, in_slices.mean);
		if (level != 1)
			return text_of("slices were tried, and in them %s took %.0f%% of the time "
				       "that it takes in whole runs",
				       name, 100 * level);
		if (side && sliced->count >= 3 && ratios_differ(&in_slices, &alone, t))
			return text_of("slices were tried, and gave %+.1f%% for %s where whole "
				       "rounds gave %+.1f%%",
				       100 * expm1(in_slices.mean), name, 100 * expm1(alone.mean));
	}
	return NULL;
}
