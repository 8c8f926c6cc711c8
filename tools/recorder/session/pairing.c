#include "session/pairing.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/messages.h"
#include "base/signals.h"
#include "session/slices/agreement.h"
#include "session/slices/safety.h"
#include "session/slices/sliced_runs.h"
#include "session/waiting.h"
#include "store/manifest.h"

/* The passes whose times are compared with each other run back to back. */
#define PAIRED_PASSES (IN(PASS_BARE) | IN(PASS_TICKS) | IN(PASS_LEDGER))

struct step {
	int side;
	enum pass pass;
};

static bool sliced;
static struct timed_rounds sliced_rounds, whole_rounds;
static bool checked;

static void cool_down(const struct options *o, announce_step *announce)
{
	static bool has_run;

	if (o->cooldown_ns && has_run) {
		announce("cooling down");
		serve_until(-1, now_ns() + o->cooldown_ns, false);
		fail_if_interrupted();
	}
	has_run = true;
}

/* Every side in each of `passes`, in random order. Returns how many steps that makes. */
static int shuffle(const struct options *o, unsigned int passes, struct step **made)
{
	struct step *steps = allocated(calloc(o->mode_count * PASS_COUNT, sizeof(*steps)));
	int count = 0;

	for (int side = 0; side < o->mode_count; side++) {
		for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
			int place = random() % (count + 1);

			if (!(passes & IN(pass)))
				continue;
			steps[count++] = steps[place];
			steps[place] = (struct step){ side, pass };
		}
	}
	*made = steps;
	return count;
}

static void get_set(const struct options *o, announce_step *announce, const char *who,
		    const char *pass)
{
	auto_free char *what = text_of("%s%s%s", who, pass ? ", " : "", pass ?: "");

	cool_down(o, announce);
	announce(what);
}

static void run_shuffled(const struct options *o, unsigned int passes, int round,
			 announce_step *announce, struct side_time *times)
{
	auto_free struct step *steps = NULL;
	int count = shuffle(o, passes, &steps);

	for (struct step *step = steps; step < steps + count; step++) {
		const struct mode *mode = &o->modes[step->side];
		struct side_time time;

		get_set(o, announce, mode->name, round == WARM_UP ? NULL : pass_names[step->pass]);
		time = run_once(o, mode, step->pass, round);
		if (step->pass == (passes & IN(PASS_TICKS) ? PASS_TICKS : PASS_BARE))
			times[step->side] = time;
	}
}

static struct side_time survey_side(const struct options *o, const struct mode *mode,
				    struct survey *survey)
{
	struct side_time time = run_surveyed(o, mode, survey);

	if (survey_needs_stutter(survey)) {
		struct survey stuttered = { .stutters = true, .usual_ns = time.wall_ns };

		run_surveyed(o, mode, &stuttered);
		survey_add_stuttered(survey, &stuttered);
	}
	return time;
}

/* The last warm-up. One objection settles it, so the other sides then need no survey. */
static void run_surveys(const struct options *o, announce_step *announce, struct side_time *times,
			struct survey *surveys)
{
	bool objected = false;

	for (int side = 0; side < o->mode_count; side++) {
		const struct mode *mode = &o->modes[side];

		get_set(o, announce, mode->name, NULL);
		if (objected && o->pairing == PAIRING_AUTO) {
			times[side] = run_once(o, mode, PASS_BARE, WARM_UP);
			continue;
		}
		times[side] = survey_side(o, mode, &surveys[side]);
		if (surveys[side].may_pass)
			times[side] = survey_side(o, mode, &surveys[side]);
		objected |= !!surveys[side].objection;
	}
}

/* Make the warm-ups, and return what speaks against slices. */
static char *warm_up_for_slices(const struct options *o, announce_step *announce,
				struct side_time *times)
{
	struct survey surveys[MAX_SIDES] = {};
	char *objection = objection_from_options(o);
	bool wanted = o->warmup && (!objection || o->pairing == PAIRING_SLICES);
	bool surveyed = wanted && survey_load();

	for (int i = surveyed; i < o->warmup; i++)
		run_shuffled(o, IN(PASS_BARE), WARM_UP, announce, times);
	if (surveyed) {
		char *seen;

		run_surveys(o, announce, times, surveys);
		survey_unload();
		seen = objection_from_surveys(o, surveys, times);
		if (seen)
			free(objection);
		objection = seen ?: objection;
	} else if (!objection) {
		objection = text_of("the warm-up could not be traced to see whether slices are "
				    "safe, which takes root and BTF");
	}
	sliced_runs_plan(o, times, surveys);
	for (int side = 0; side < o->mode_count; side++)
		free(surveys[side].objection);
	return objection;
}

static void choose(const struct options *o, bool slices, const char *reason)
{
	sliced = slices;
	manifest_set_pairing(slices, reason);
	if (o->mode_count > 1 && !o->progress_lines)
		say("pairing by %s, because %s", slices ? "time slices" : "whole rounds", reason);
}

void pairing_warm_up(const struct options *o, announce_step *announce, struct side_time *times)
{
	auto_free char *obstacle = o->pairing == PAIRING_ROUNDS ?
					   text_of("--pairing rounds asked for them") :
					   obstacle_to_slices(o);
	auto_free char *objection = NULL;

	if (obstacle) {
		for (int i = 0; i < o->warmup; i++)
			run_shuffled(o, IN(PASS_BARE), WARM_UP, announce, times);
		choose(o, false, obstacle);
		return;
	}
	objection = warm_up_for_slices(o, announce, times);
	if (!objection) {
		choose(o, true,
		       "the warm-up showed nothing that two live copies could clash over, "
		       "and no wait for a clock or a device");
	} else if (o->pairing == PAIRING_SLICES) {
		choose(o, true, "--pairing slices asked for them");
		manifest_warn("forced-slices",
			      "--pairing auto would have made whole rounds, because %s. The sides "
			      "may disturb each other, or gain from the time that they are frozen",
			      objection);
	} else {
		choose(o, false, objection);
	}
}

bool pairing_is_sliced(void)
{
	return sliced;
}

static void run_whole_round(const struct options *o, announce_step *announce)
{
	auto_free struct step *steps = NULL;
	int count = shuffle(o, IN(PASS_BARE), &steps), round = whole_rounds.count++;

	for (struct step *step = steps; step < steps + count; step++) {
		get_set(o, announce, o->modes[step->side].name, "whole");
		whole_rounds.times[round][step->side] =
			run_as_check(o, &o->modes[step->side], round);
	}
}

/* Follow each of the first sliced rounds with a whole one. Returns how they disagree, or NULL. */
static char *check_slices(const struct options *o, announce_step *announce,
			  const struct side_time *times)
{
	auto_free char *doubt = NULL;

	if (checked)
		return NULL;
	memcpy(sliced_rounds.times[sliced_rounds.count++], times, o->mode_count * sizeof(*times));
	run_whole_round(o, announce);
	checked = whole_rounds.count == CHECK_ROUNDS || whole_rounds.count == o->runs;
	doubt = checked ? disagreement(o, &sliced_rounds, &whole_rounds, ENOUGH_TO_DOUBT) : NULL;
	if (!doubt)
		return NULL;
	while (whole_rounds.count < MOST_CHECK_ROUNDS)
		run_whole_round(o, announce);
	return disagreement(o, &sliced_rounds, &whole_rounds, ENOUGH_TO_GIVE_UP);
}

/* perf follows one command, and the other passes measure what the freezer itself does. */
static unsigned int passes_in_slices(const struct options *o)
{
	return IN(PASS_BARE) | IN(PASS_LEDGER) | (o->perf_sampler ? 0 : IN(PASS_SAMPLE));
}

/* Returns why slices must be given up, or NULL. */
static char *run_in_slices(const struct options *o, unsigned int passes, int round,
			   announce_step *announce, struct side_time *times)
{
	char *failure = NULL;

	for (enum pass pass = 0; pass < PASS_COUNT && !failure; pass++) {
		struct side_time traced[MAX_SIDES];

		if (!(passes & IN(pass)))
			continue;
		get_set(o, announce, "all sides", pass_names[pass]);
		failure = run_sliced(o, pass, round, pass == PASS_BARE ? times : traced);
		if (!failure && pass == PASS_BARE)
			failure = check_slices(o, announce, times);
	}
	return failure;
}

bool run_round(const struct options *o, unsigned int passes, int round, announce_step *announce,
	       struct side_time *times)
{
	unsigned int in_slices = sliced ? passes & passes_in_slices(o) : 0;
	auto_free char *failure = run_in_slices(o, in_slices, round, announce, times);

	if (failure) {
		choose(o, false, failure);
		return false;
	}
	run_shuffled(o, passes & ~in_slices & PAIRED_PASSES, round, announce, times);
	run_shuffled(o, passes & ~in_slices & ~PAIRED_PASSES, round, announce, times);
	return true;
}
