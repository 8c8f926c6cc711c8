#include "session/rounds.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/signals.h"
#include "session/calibration/calibration.h"
#include "session/pairing.h"
#include "workload/keeper.h"

#define LEAST_ROUNDS 10
#define MOST_ROUNDS 30
#define TIME_FOR_ROUNDS_NS (60 * SECOND)

struct plan {
	const struct options *options;
	int rounds;
	int round;
	int done;
};

/* The calibration's error is part of every interval, so it too must shrink as runs are added. */
static int calibration_rounds(const struct plan *plan)
{
	if (plan->options->no_calibration)
		return 0;
	return plan->rounds < LEAST_CALIBRATION_ROUNDS ? LEAST_CALIBRATION_ROUNDS : plan->rounds;
}

static int total_steps(const struct plan *plan)
{
	const struct options *o = plan->options;

	return o->mode_count * (o->warmup + plan->rounds * __builtin_popcount(o->passes)) +
	       calibration_rounds(plan);
}

static struct plan plan;

static void announce(const char *what)
{
	int total = total_steps(&plan), done = MIN(plan.done, total - 1);

	if (plan.round == WARM_UP)
		progress(done, total, "warming up: %s", what);
	else
		progress(done, total, "round %d of %d: %s", plan.round + 1, plan.rounds, what);
	plan.done++;
}

static int rounds_that_fit(int made, int64_t took_ns)
{
	int64_t fit = TIME_FOR_ROUNDS_NS * made / took_ns;

	if (fit < made)
		fit = made;
	return fit < LEAST_ROUNDS ? LEAST_ROUNDS : fit > MOST_ROUNDS ? MOST_ROUNDS : fit;
}

/* Calibration is spread between the rounds, so that it meets the same spells of noise. */
static void calibrate_up_to(int *made, int wanted)
{
	for (; *made < wanted; ++*made) {
		progress(MIN(plan.done, total_steps(&plan) - 1), total_steps(&plan), "calibrating");
		plan.done++;
		calibration_round(plan.options, *made);
		fail_if_interrupted();
	}
}

void rounds_record(const struct options *o)
{
	auto_free struct side_time *times = allocated(calloc(o->mode_count, sizeof(*times)));
	int64_t rounds_ns = 0;
	int calibrations = 0;

	plan = (struct plan){ .options = o, .rounds = o->runs ?: LEAST_ROUNDS, .round = WARM_UP };
	raise_priority();
	srandom(now_ns());
	pairing_warm_up(o, announce, times);
	for (plan.round = 0; plan.round < plan.rounds; plan.round++) {
		int64_t start_ns = now_ns();

		if (!run_round(o, o->passes, plan.round, announce, times)) {
			plan.round = -1;
			rounds_ns = 0;
			continue;
		}
		rounds_ns += now_ns() - start_ns;
		if (!o->runs)
			plan.rounds = rounds_that_fit(plan.round + 1, rounds_ns);
		calibrate_up_to(&calibrations,
				(plan.round + 1) * calibration_rounds(&plan) / plan.rounds);
	}
	progress(plan.done, plan.done, "done");
	progress_end();
}
