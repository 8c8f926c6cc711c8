#include "session/plan.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

#define PRECISION_PCT 0.5
#define SHARE_OF_EFFECT 0.1
/* A mean alone follows the machine's speed, which no number of rounds holds still. */
#define PRECISION_ALONE_PCT 5
#define BUDGET_NS (60 * SECOND)

#define LEAST_ROUNDS_IN_A_BUDGET 5 /* slices are checked in as many */
#define USUAL_ROUNDS 30
#define MOST_ROUNDS_UNASKED 2000 /* each run leaves a file */
/* A few rounds can miss a rare slow run. Where more cost next to nothing, they are made. */
#define NEXT_TO_NOTHING_NS (2 * SECOND)
/* The headline keeps the rest of the budget. */
#define SHARE_FOR_TRACING 0.5
/* With this margin on both the bare and the ledger runs, the remainder allows shares. */
#define LEDGER_SHARE_OF_EFFECT 0.1
#define STACK_ROUNDS 3
#define SAMPLED_NS SECOND
#define SAMPLED_ALONE_NS (4 * SECOND)

void plan_begin(struct plan *plan, struct wishes wishes, double *times)
{
	double default_pct = wishes.sides > 1 ? PRECISION_PCT : PRECISION_ALONE_PCT;

	*plan = (struct plan){
		.wishes = wishes,
		.goal = { (wishes.precision_pct ?: default_pct) / 100,
			  wishes.precision_pct ? 0 : SHARE_OF_EFFECT },
		.budget_ns = wishes.budget_ns ?: BUDGET_NS,
		.least_rounds =
			wishes.budget_ns ? LEAST_ROUNDS_IN_A_BUDGET : LEAST_ROUNDS_TO_BE_SURE,
		.readings = { times, 0, wishes.sides, wishes.settings },
	};
}

bool plan_stops_when_sure(const struct plan *plan)
{
	return !plan->wishes.runs && plan->wishes.passes & IN(PASS_BARE);
}

void plan_note(struct plan *plan, unsigned int passes, const double *times)
{
	struct readings *r = &plan->readings;

	plan->rounds++;
	for (enum pass pass = 0; pass < PASS_COUNT; pass++)
		plan->pass_rounds[pass] += !!(passes & IN(pass));
	if (!times)
		return;
	memcpy(&r->times[r->rounds++ * r->sides], times, r->sides * sizeof(*times));
	if (r->rounds >= ROUNDS_FOR_AN_INTERVAL)
		plan->weakest = precision_weakest(r, plan->goal);
}

static int within(double rounds, int least, int most)
{
	return fmax(fmin(rounds, most), least);
}

/* More than the least only if that is likely to give each cause's share of the change. */
static int enough_for_causes(const struct plan *plan)
{
	struct goal goal = { 0, LEDGER_SHARE_OF_EFFECT };
	double due;

	if (plan->wishes.sides == 1 || plan->readings.rounds < ROUNDS_FOR_AN_INTERVAL)
		return LEAST_ROUNDS_TO_BE_SURE;
	due = precision_weakest(&plan->readings, goal).rounds_due;
	if (due > USUAL_ROUNDS && plan->pass_rounds[PASS_LEDGER] <= LEAST_ROUNDS_TO_BE_SURE)
		return LEAST_ROUNDS_TO_BE_SURE;
	return within(due, LEAST_ROUNDS_TO_BE_SURE, USUAL_ROUNDS);
}

static int enough_of(const struct plan *plan, enum pass pass)
{
	if (pass == PASS_LEDGER || pass == PASS_COUNTERS)
		return enough_for_causes(plan);
	if (pass != PASS_SAMPLE)
		return STACK_ROUNDS;
	if (plan->wishes.sides == 1)
		return within(ceil(SAMPLED_ALONE_NS / plan->cpu_ns), STACK_ROUNDS, USUAL_ROUNDS);
	return within(ceil(SAMPLED_NS / plan->cpu_ns), STACK_ROUNDS, LEAST_ROUNDS_TO_BE_SURE);
}

/* The rounds that a pass which gives no headline could have, were the others as many. */
static double traced_rounds_that_fit(const struct plan *plan)
{
	unsigned int passes = plan->wishes.passes;
	double round_ns = plan->pass_ns * __builtin_popcount(passes);
	double timed_ns = plan->pass_ns * __builtin_popcount(passes & TIMED_PASSES) * plan->rounds;
	double left_ns = plan->budget_ns - plan->spent_ns - plan->other_work_ns;
	double traced_ns = plan->pass_ns * __builtin_popcount(passes & ~TIMED_PASSES);
	double own_ns = left_ns + timed_ns - plan->budget_ns * (1 - SHARE_FOR_TRACING);

	if (!(passes & IN(PASS_BARE)))
		return plan->rounds + left_ns / round_ns;
	return plan->rounds + fmin(left_ns / round_ns, own_ns / traced_ns);
}

static int traced_rounds(const struct plan *plan, enum pass pass)
{
	int least = pass > PASS_SAMPLE	? 1 :
		    pass == PASS_SAMPLE ? STACK_ROUNDS :
					  plan->least_rounds;
	int made = plan->pass_rounds[pass];
	int enough = plan_stops_when_sure(plan) ? enough_of(plan, pass) : LEAST_ROUNDS_TO_BE_SURE;

	if (!(plan->wishes.passes & IN(pass)))
		return 0;
	if (made < plan->rounds) /* it has stopped */
		return made;
	return within(fmin(enough, traced_rounds_that_fit(plan)), MAX(least, made), USUAL_ROUNDS);
}

/* What the rounds would come to without a budget. */
static double rounds_wanted(const struct plan *plan)
{
	/* A round in which a side reported no work has no reading. */
	double unread = plan->weakest.rounds_due ? plan->rounds - plan->readings.rounds : 0;
	int cheap =
		within(NEXT_TO_NOTHING_NS / plan->pass_ns, LEAST_ROUNDS_TO_BE_SURE, USUAL_ROUNDS);

	return fmax(plan->weakest.rounds_due + unread, cheap);
}

static double timed_round_ns(const struct plan *plan)
{
	return plan->pass_ns * __builtin_popcount(plan->wishes.passes & TIMED_PASSES);
}

/* The traced runs and the other work that are still to come. `longest` gets their most rounds. */
static double tracing_left_ns(const struct plan *plan, int *longest)
{
	double left_ns = plan->other_work_ns;

	*longest = 0;
	for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
		int rounds = IN(pass) & TIMED_PASSES ? 0 : plan_rounds_of(plan, pass);

		if (rounds)
			left_ns += (rounds - plan->pass_rounds[pass]) * plan->pass_ns;
		*longest = MAX(*longest, rounds);
	}
	return left_ns;
}

int plan_rounds(const struct plan *plan)
{
	int traced;
	double left_ns = plan->budget_ns - plan->spent_ns - tracing_left_ns(plan, &traced), fit;

	if (!plan_stops_when_sure(plan))
		return plan->wishes.runs ?: traced ?: LEAST_ROUNDS_TO_BE_SURE;
	fit = plan->rounds + left_ns / timed_round_ns(plan);
	return within(fmin(rounds_wanted(plan), fit),
		      MAX(MAX(plan->least_rounds, plan->rounds), traced),
		      plan->wishes.budget_ns ? MOST_ROUNDS : MOST_ROUNDS_UNASKED);
}

int plan_rounds_of(const struct plan *plan, enum pass pass)
{
	if (!(plan->wishes.passes & IN(pass)))
		return 0;
	if (plan->wishes.runs)
		return plan->wishes.runs;
	return IN(pass) & TIMED_PASSES ? plan_rounds(plan) : traced_rounds(plan, pass);
}

unsigned int plan_next(const struct plan *plan)
{
	unsigned int passes = 0;

	for (enum pass pass = 0; pass < PASS_COUNT; pass++)
		if (plan->pass_rounds[pass] < plan_rounds_of(plan, pass))
			passes |= IN(pass);
	return passes;
}

int64_t plan_left_ns(const struct plan *plan)
{
	int traced;

	return tracing_left_ns(plan, &traced) +
	       (plan_rounds(plan) - plan->rounds) * timed_round_ns(plan);
}

int plan_lacking_rounds(const struct plan *plan)
{
	double lacking = plan->weakest.rounds_due - plan->readings.rounds -
			 (plan_rounds(plan) - plan->rounds);

	return plan_stops_when_sure(plan) ? fmax(lacking, 0) : 0;
}

int64_t plan_lacking_ns(const struct plan *plan)
{
	return fmin(plan_lacking_rounds(plan) * timed_round_ns(plan), 1e17);
}
