#include "session/rounds.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/signals.h"
#include "session/calibration/calibration.h"
#include "session/run.h"
#include "session/waiting.h"
#include "workload/keeper.h"

#define LEAST_ROUNDS 10
#define MOST_ROUNDS 30
#define TIME_FOR_ROUNDS_NS (60 * SECOND)

/* The passes whose times are compared with each other run back to back. */
#define PAIRED_PASSES (IN(PASS_BARE) | IN(PASS_TICKS) | IN(PASS_LEDGER))

struct step {
	const struct mode *mode;
	enum pass pass;
};

struct plan {
	const struct options *options;
	int rounds;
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

static void cool_down(const struct plan *plan)
{
	if (!plan->options->cooldown_ns || !plan->done)
		return;
	progress(plan->done, total_steps(plan), "cooling down");
	serve_until(-1, now_ns() + plan->options->cooldown_ns, false);
	fail_if_interrupted();
}

static void run_shuffled(struct plan *plan, unsigned int passes, int round)
{
	const struct options *o = plan->options;
	auto_free struct step *steps =
		allocated(calloc(o->mode_count * PASS_COUNT, sizeof(*steps)));
	int count = 0;

	for (int mode = 0; mode < o->mode_count; mode++) {
		for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
			int place = random() % (count + 1);

			if (!(passes & IN(pass)))
				continue;
			steps[count++] = steps[place];
			steps[place] = (struct step){ &o->modes[mode], pass };
		}
	}
	for (struct step *step = steps; step < steps + count; step++) {
		cool_down(plan);
		if (round == WARM_UP)
			progress(plan->done++, total_steps(plan), "warming up: %s",
				 step->mode->name);
		else
			progress(plan->done++, total_steps(plan), "round %d of %d: %s, %s",
				 round + 1, plan->rounds, step->mode->name, pass_names[step->pass]);
		run_once(o, step->mode, step->pass, round);
	}
}

static int rounds_that_fit(int made, int64_t took_ns)
{
	int64_t fit = TIME_FOR_ROUNDS_NS * made / took_ns;

	if (fit < made)
		fit = made;
	return fit < LEAST_ROUNDS ? LEAST_ROUNDS : fit > MOST_ROUNDS ? MOST_ROUNDS : fit;
}

/* Calibration is spread between the rounds, so that it meets the same spells of noise. */
static void calibrate_up_to(struct plan *plan, int *made, int wanted)
{
	for (; *made < wanted; ++*made) {
		progress(plan->done++, total_steps(plan), "calibrating");
		calibration_round(plan->options, *made);
		fail_if_interrupted();
	}
}

void rounds_record(const struct options *o)
{
	struct plan plan = { .options = o, .rounds = o->runs ?: LEAST_ROUNDS };
	int64_t rounds_ns = 0;
	int calibrations = 0;

	raise_priority();
	srandom(now_ns());
	for (int i = 0; i < o->warmup; i++)
		run_shuffled(&plan, IN(PASS_BARE), WARM_UP);
	for (int round = 0; round < plan.rounds; round++) {
		int64_t start_ns = now_ns();

		run_shuffled(&plan, o->passes & PAIRED_PASSES, round);
		run_shuffled(&plan, o->passes & ~PAIRED_PASSES, round);
		rounds_ns += now_ns() - start_ns;
		if (!o->runs)
			plan.rounds = rounds_that_fit(round + 1, rounds_ns);
		calibrate_up_to(&plan, &calibrations,
				(round + 1) * calibration_rounds(&plan) / plan.rounds);
	}
	progress(plan.done, plan.done, "done");
	progress_end();
}
