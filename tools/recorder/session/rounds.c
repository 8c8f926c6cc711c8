#include "session/rounds.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/signals.h"
#include "session/calibration/calibration.h"
#include "session/guest_turns.h"
#include "session/pairing.h"
#include "session/plan.h"
#include "session/plan_words.h"
#include "session/slices/agreement.h"
#include "store/manifest.h"
#include "workload/keeper.h"

#define GUESSED_CALIBRATION_NS (200 * MILLISECOND) /* one round of one mode */
#define BETWEEN_REDRAWS_NS (100 * MILLISECOND)

static const struct options *options;
static struct plan plan;
static int64_t began_ns, calibration_round_ns;
static int calibrations;

/* The calibration's error is part of every cause, so it too must shrink as runs are added. */
static int calibration_rounds(void)
{
	if (options->no_calibration)
		return 0;
	return MAX(plan_rounds_of(&plan, PASS_LEDGER), LEAST_CALIBRATION_ROUNDS);
}

static void look_at_the_clock(void)
{
	int64_t each_ns = calibration_round_ns ?: options->setting_count * GUESSED_CALIBRATION_NS;
	int checks = pairing_is_sliced() ? MAX(CHECK_ROUNDS - plan.rounds, 0) : 0;

	plan.spent_ns = own_time_ns() - began_ns;
	plan.other_work_ns =
		MAX(calibration_rounds() - calibrations, 0) * each_ns + checks * plan.pass_ns;
}

static void show(const char *what)
{
	static int done;
	auto_free char *outlook = plan_outlook(&plan, options);
	double share = (double)plan.spent_ns / (plan.spent_ns + plan_left_ns(&plan));

	done = MAX(done, MIN(100 * share, 99));
	progress(done, 100, "%s; %s", what, outlook);
}

static void announce_warm_up(const char *what)
{
	progress(0, 100, "warming up: %s", what);
}

/* Whoever draws the progress competes with the workload, so a thousand short runs get few lines. */
static void announce(const char *what)
{
	static int64_t shown_ns;
	auto_free char *text = NULL;

	if (own_time_ns() - shown_ns < BETWEEN_REDRAWS_NS &&
	    plan.rounds >= LEAST_ROUNDS_TO_BE_SURE && !options->cooldown_ns)
		return;
	shown_ns = own_time_ns();
	text = text_of("round %d of %d: %s", plan.rounds + 1,
		       MAX(plan_rounds(&plan), plan_rounds_of(&plan, PASS_SAMPLE)), what);
	show(text);
}

/* It is spread between the ledger's rounds, so that it meets the same spells of noise. */
static void calibrate(void)
{
	int planned = plan_rounds_of(&plan, PASS_LEDGER);
	int wanted =
		planned ? (int64_t)calibration_rounds() * plan.pass_rounds[PASS_LEDGER] / planned :
			  0;

	while (calibrations < wanted) {
		int64_t start_ns = own_time_ns();

		show("calibrating");
		calibration_round(options, calibrations++);
		/* The shortest, as some rounds have loops that take seconds and come only once. */
		calibration_round_ns =
			MIN(own_time_ns() - start_ns, calibration_round_ns ?: FOR_EVER);
		fail_if_interrupted();
		look_at_the_clock();
	}
}

static void note_pace(const struct side_time *times, int64_t took_ns, int passes)
{
	double pass_ns = (double)took_ns / passes;

	plan.pass_ns = plan.rounds > 1 ? (plan.pass_ns + pass_ns) / 2 : pass_ns;
	plan.cpu_ns = times[0].cpu_ns;
	for (int side = 1; side < options->mode_count; side++)
		plan.cpu_ns = MIN(plan.cpu_ns, times[side].cpu_ns);
}

/* Each side's time for its work, as the analysis compares it. False if one reported no work. */
static bool read_times(const struct side_time *times, double *each)
{
	for (int side = 0; side < options->mode_count; side++) {
		const struct side_time *run = &times[side];
		double work = options->ops_pattern ? run->ops : options->ops ?: run->ticks ?: 1;

		each[side] = run->printed_time ?:
				     (run->ticks ? (double)run->ticks_ns : run->wall_ns) / work;
		if (!isnormal(each[side]))
			return false;
	}
	return true;
}

static void make_round(unsigned int passes, struct side_time *times)
{
	auto_free double *each = allocated(calloc(options->mode_count, sizeof(*each)));
	bool checked = pairing_is_sliced() && plan.rounds < CHECK_ROUNDS;
	int64_t start_ns = own_time_ns();

	if (!run_round_in_turn(options, passes, plan.rounds, announce, times))
		plan_begin(&plan, plan.wishes, plan.readings.times);
	else
		plan_note(&plan, passes,
			  passes & IN(PASS_BARE) && read_times(times, each) ? each : NULL);
	note_pace(times, own_time_ns() - start_ns, __builtin_popcount(passes) + checked);
	look_at_the_clock();
}

/* The analysis widens its intervals for this, and says what is lacking. */
static void store_stopping(void)
{
	if (plan_stops_when_sure(&plan))
		manifest_set_stopping(json_pack(
			"{sf sI sI si sI}", "precision_pct", 100 * plan.goal.precision, "budget_ns",
			(json_int_t)plan.budget_ns, "spent_ns", (json_int_t)plan.spent_ns,
			"lacking_rounds", plan_lacking_rounds(&plan), "lacking_ns",
			(json_int_t)plan_lacking_ns(&plan)));
}

void rounds_record(const struct options *o)
{
	auto_free struct side_time *times = allocated(calloc(o->mode_count, sizeof(*times)));
	auto_free double *readings =
		allocated(calloc(MOST_ROUNDS, o->mode_count * sizeof(*readings)));
	struct wishes wishes = { o->mode_count, o->setting_count, o->passes,
				 o->runs,	o->precision,	  o->budget_ns };
	auto_free char *words = NULL;

	options = o;
	began_ns = own_time_ns();
	plan_begin(&plan, wishes, readings);
	store_stopping();
	raise_priority();
	srandom(now_ns());
	pairing_warm_up(o, announce_warm_up, times);
	note_pace(times, own_time_ns() - began_ns, o->warmup ?: 1);
	look_at_the_clock();
	if (o->warmup) {
		words = plan_in_words(&plan, pairing_is_sliced());
		progress_plan(words);
	}
	guest_turns_join(o);
	for (unsigned int passes; (passes = plan_next(&plan)); calibrate())
		make_round(passes, times);
	calibrate();
	store_stopping();
	progress(100, 100, "done");
	progress_end();
}
