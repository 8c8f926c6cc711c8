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

/* Each side's CPU time under the sampler. The most finds a change of 3% in any one function. */
#define LEAST_SAMPLED_NS SECOND
#define MOST_SAMPLED_NS (4 * SECOND)
#define CHANGE_FOUND_IN_MOST 0.03
#define CHANGE_OUT_OF_REACH 0.02 /* what is surely smaller gets half as much */
#define NO_DIFFERENCE 0.01	 /* as in statistics/verdicts.py */
#define LEAST_SAMPLE_ROUNDS 5	 /* fewer say too little of how a function's time varies */
#define MOST_SAMPLE_ROUNDS 100
/* A run that mostly waits, or is over at once, gives few samples for the time that it takes. */
#define LEAST_BUSY_SHARE 0.1
#define WALL_FOR_EACH_SAMPLED_NS 1.5
/* Where samples come first, a change that is known this well does not prolong a recording. */
#define FAIR_SHARE_OF_EFFECT 0.25
#define UNHURRIED_NS (24 * SECOND)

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

/* The rounds that give the headline. Those of the sampler may go on after them. */
static int timed_rounds_made(const struct plan *plan)
{
	return plan->wishes.passes & IN(PASS_BARE) ? plan->pass_rounds[PASS_BARE] : plan->rounds;
}

/*
 * Enough to find the change, were it all in one function. Only the bare runs have a say, so the
 * samples are not stopped on their own noise, and their intervals need no allowance for that.
 */
static double sampled_ns_wanted(const struct plan *plan)
{
	double change = fabs(log(plan->weakest.ratio)), width = plan->weakest.log_width, wanted_ns;

	if (plan->readings.rounds < ROUNDS_FOR_AN_INTERVAL)
		return LEAST_SAMPLED_NS;
	if (change + width < (plan->wishes.budget_ns ? NO_DIFFERENCE : CHANGE_OUT_OF_REACH))
		return MOST_SAMPLED_NS / 2;
	wanted_ns = MOST_SAMPLED_NS *
		    pow(CHANGE_FOUND_IN_MOST / fmax(change - width, NO_DIFFERENCE), 2);
	/* Whoever gives a budget is willing to spend it on a smaller change. */
	if (!plan->wishes.budget_ns || change < width)
		wanted_ns = fmin(wanted_ns, MOST_SAMPLED_NS);
	return fmax(wanted_ns, LEAST_SAMPLED_NS);
}

static int enough_samples(const struct plan *plan)
{
	double wanted_ns, side_ns = plan->pass_ns / plan->wishes.sides;
	int most = LEAST_ROUNDS_TO_BE_SURE;

	if (plan->wishes.sides == 1)
		return within(ceil(MOST_SAMPLED_NS / plan->cpu_ns), STACK_ROUNDS, USUAL_ROUNDS);
	wanted_ns = sampled_ns_wanted(plan);
	if (plan->cpu_ns >= LEAST_BUSY_SHARE * side_ns)
		most = within(WALL_FOR_EACH_SAMPLED_NS * wanted_ns / side_ns, most,
			      MOST_SAMPLE_ROUNDS * fmax(wanted_ns / MOST_SAMPLED_NS, 1));
	return within(ceil(wanted_ns / plan->cpu_ns), LEAST_SAMPLE_ROUNDS, most);
}

/* Between commands, the function behind a small change is worth more than its causes' shares. */
static bool samples_come_first(const struct plan *plan)
{
	return plan->wishes.passes & IN(PASS_SAMPLE) &&
	       plan->wishes.sides > plan->wishes.settings &&
	       sampled_ns_wanted(plan) > MOST_SAMPLED_NS / 2;
}

/* More than the least only if that is likely to give each cause's share of the change. */
static int enough_for_causes(const struct plan *plan)
{
	struct goal goal = { 0, LEDGER_SHARE_OF_EFFECT };
	double due;

	if (plan->wishes.sides == 1 || plan->readings.rounds < ROUNDS_FOR_AN_INTERVAL ||
	    samples_come_first(plan))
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
	return pass == PASS_SAMPLE ? enough_samples(plan) : STACK_ROUNDS;
}

static double timed_round_ns(const struct plan *plan)
{
	return plan->pass_ns * __builtin_popcount(plan->wishes.passes & TIMED_PASSES);
}

static unsigned int passes_going_on(const struct plan *plan)
{
	unsigned int passes = 0;

	for (enum pass pass = 0; pass < PASS_COUNT; pass++)
		if (plan->pass_rounds[pass] == plan->rounds)
			passes |= IN(pass);
	return passes & plan->wishes.passes;
}

/* The rounds that a pass which gives no headline could have, were the others as many. */
static double traced_rounds_that_fit(const struct plan *plan)
{
	unsigned int passes = passes_going_on(plan);
	double round_ns = plan->pass_ns * __builtin_popcount(passes);
	double timed_ns = timed_round_ns(plan) * timed_rounds_made(plan);
	double left_ns = plan->budget_ns - plan->spent_ns - plan->other_work_ns;
	double traced_ns = plan->pass_ns * __builtin_popcount(passes & ~TIMED_PASSES);
	double own_ns = left_ns + timed_ns - plan->budget_ns * (1 - SHARE_FOR_TRACING);

	if (!(plan->wishes.passes & IN(PASS_BARE)))
		return plan->rounds + left_ns / round_ns;
	return plan->rounds + fmin(left_ns / round_ns, own_ns / traced_ns);
}

static int least_sample_rounds(const struct plan *plan)
{
	return plan->wishes.sides > 1 && !plan->wishes.budget_ns ? LEAST_SAMPLE_ROUNDS :
								   STACK_ROUNDS;
}

static int traced_rounds(const struct plan *plan, enum pass pass)
{
	int least = pass > PASS_SAMPLE	? 1 :
		    pass == PASS_SAMPLE ? least_sample_rounds(plan) :
					  plan->least_rounds;
	int made = plan->pass_rounds[pass];
	int enough = plan_stops_when_sure(plan) ? enough_of(plan, pass) : LEAST_ROUNDS_TO_BE_SURE;

	if (!(plan->wishes.passes & IN(pass)))
		return 0;
	if (made < plan->rounds) /* it has stopped */
		return made;
	return within(fmin(enough, traced_rounds_that_fit(plan)), MAX(least, made), MOST_ROUNDS);
}

/* The bare rounds that are made even if they take long. */
static double rounds_needed(const struct plan *plan)
{
	struct goal fair = { plan->goal.precision, FAIR_SHARE_OF_EFFECT };

	if (plan->wishes.precision_pct || plan->wishes.budget_ns || !samples_come_first(plan))
		return plan->weakest.rounds_due;
	return precision_weakest(&plan->readings, fair).rounds_due;
}

/* What the rounds would come to without a budget. So many as `unhurried` fit in UNHURRIED_NS. */
static double rounds_wanted(const struct plan *plan, double unhurried)
{
	double due = fmax(fmin(unhurried, plan->weakest.rounds_due), rounds_needed(plan));
	/* A round in which a side reported no work has no reading. */
	double unread =
		plan->weakest.rounds_due ? timed_rounds_made(plan) - plan->readings.rounds : 0;
	int cheap =
		within(NEXT_TO_NOTHING_NS / plan->pass_ns, LEAST_ROUNDS_TO_BE_SURE, USUAL_ROUNDS);

	return fmax(due + unread, cheap);
}

/*
 * The traced runs and the other work that are still to come. `longest` gets the most rounds of
 * those passes that need a bare run beside each of theirs.
 */
static double tracing_left_ns(const struct plan *plan, int *longest)
{
	double left_ns = plan->other_work_ns;

	*longest = 0;
	for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
		int rounds = IN(pass) & TIMED_PASSES ? 0 : plan_rounds_of(plan, pass);

		if (rounds)
			left_ns += (rounds - plan->pass_rounds[pass]) * plan->pass_ns;
		if (pass != PASS_SAMPLE || !plan_stops_when_sure(plan))
			*longest = MAX(*longest, rounds);
	}
	return left_ns;
}

int plan_rounds(const struct plan *plan)
{
	int traced, made = timed_rounds_made(plan);
	double left_ns = plan->budget_ns - plan->spent_ns - tracing_left_ns(plan, &traced);
	double fit, unhurried;

	if (!plan_stops_when_sure(plan))
		return plan->wishes.runs ?: traced ?: LEAST_ROUNDS_TO_BE_SURE;
	if (made < plan->rounds) /* only the sampler goes on */
		return made;
	fit = made + left_ns / timed_round_ns(plan);
	unhurried = fit - (plan->budget_ns - UNHURRIED_NS) / timed_round_ns(plan);
	return within(fmin(rounds_wanted(plan, unhurried), fit),
		      MAX(MAX(plan->least_rounds, made), traced),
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
	       (plan_rounds(plan) - timed_rounds_made(plan)) * timed_round_ns(plan);
}

int plan_lacking_rounds(const struct plan *plan)
{
	double lacking = rounds_needed(plan) - plan->readings.rounds -
			 (plan_rounds(plan) - timed_rounds_made(plan));

	return plan_stops_when_sure(plan) ? fmax(lacking, 0) : 0;
}

int64_t plan_lacking_ns(const struct plan *plan)
{
	return fmin(plan_lacking_rounds(plan) * timed_round_ns(plan), 1e17);
}
