#include "session/calibration/calibration.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/messages.h"
#include "probes/probes.h"
#include "session/calibration/cache.h"
#include "session/calibration/everyday_loops.h"
#include "session/calibration/timing.h"
#include "store/manifest.h"
#include "store/store.h"

/* After this many rounds of fresh loops, the machine's speed is known well enough to compare. */
#define CHECK_ROUNDS 3
/* One loop may stray further than all together. Beyond this factor, it is no noise. */
#define ONE_LOOP_SLACK 1.5

static const int working_set_pages[] = { 16, 64, 256, 1024, 4096 };

static void measure_working_sets(const struct calibration *c)
{
	for (size_t size = 0; size < COUNT_OF(working_set_pages); size++)
		for (const struct loop *loop = loops; loop < loops + loop_count; loop++)
			if (loop->flags & LOOP_WORKING_SET)
				timing_measure(
					c, loop,
					(struct setting){ .pages = working_set_pages[size] });
}

/* These loops are many, and only bound an estimate. */
static const struct calibration_group working_sets = { "working_sets", 3, 0.1, measure_working_sets,
						       NULL };

static const struct calibration_group *const groups[] = {
	&working_sets,
	&everyday_loops,
};

static struct group_state {
	char *key;
	json_t *kept; /* NULL unless it is being measured */
	int rounds;
} states[COUNT_OF(groups)];

static json_t *price_lines;

/*
 * These prices are subtracted from the ledger, and change with the machine's speed from one
 * minute to the next. So they are never reused.
 */
static void measure_prices(const struct calibration *c, bool traced, bool backwards)
{
	json_auto_t *lost = json_object();

	if (traced)
		probes_attach(IN(PASS_LEDGER) | CALIBRATING, timing_take_record);
	for (size_t i = 0; i < loop_count; i++) {
		const struct loop *loop = &loops[backwards ? loop_count - 1 - i : i];

		if (!traced || loop->flags & LOOP_TRACED)
			timing_measure(c, loop, (struct setting){ .traced = traced });
	}
	if (traced)
		probes_detach(lost);
	if (json_object_get(lost, "events") || json_object_get(lost, "spans"))
		manifest_warn(
			"calibration-lost",
			"the calibration overran its buffer, so the probes' cost and the causes "
			"are not to be trusted: record again with a larger --buffer");
}

static int by_value(const void *a, const void *b)
{
	return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double median_bare_ns(const struct mode *mode, const char *loop)
{
	auto_free double *times_ns =
		allocated(calloc(json_array_size(price_lines) + 1, sizeof(*times_ns)));
	size_t index, count = 0;
	const char *setting, *name;
	json_t *line;
	int traced;

	json_array_foreach(price_lines, index, line)
		count += !json_unpack(line, "{ss ss sb sF}", "mode", &setting, "loop", &name,
				      "traced", &traced, "each_ns", &times_ns[count]) &&
			 !strcmp(setting, mode->setting) && !strcmp(name, loop) && !traced;
	qsort(times_ns, count, sizeof(*times_ns), by_value);
	return times_ns[count / 2];
}

/* The time of the steadiest loops in each mode, in this recording so far. */
static json_t *describe_speed(const struct calibration *c)
{
	static const char *const steady[] = { "null_syscall", "fault", "pipe",
					      "process_ping_pong" };
	json_t *speed = allocated(json_array());

	for (int i = 0; i < c->mode_count; i++)
		for (size_t j = 0; j < COUNT_OF(steady); j++)
			if (json_array_append_new(
				    speed, json_real(median_bare_ns(&c->modes[i], steady[j]))))
				allocated(NULL);
	return speed;
}

static bool speed_is_alike(const json_t *now, const json_t *then, double tolerance)
{
	size_t count = json_array_size(now);
	double sum = 0;

	for (size_t i = 0; i < count; i++) {
		double change = log(json_number_value(json_array_get(now, i)) /
				    json_number_value(json_array_get(then, i)));

		if (!(fabs(change) <= log(ONE_LOOP_SLACK * (1 + tolerance))))
			return false;
		sum += change;
	}
	return fabs(sum) / count <= log1p(tolerance);
}

static bool reuse(const struct calibration *c, const struct calibration_group *group,
		  const char *key)
{
	json_auto_t *saved = c->options->recalibrate ? NULL : cache_load(key);
	json_auto_t *speed = describe_speed(c);
	json_t *lines = json_object_get(saved, "lines");

	if (!json_array_size(lines) ||
	    !speed_is_alike(speed, json_object_get(saved, "speed"), group->tolerance))
		return false;
	lines_reuse(lines);
	return true;
}

static void save(const struct calibration *c, const char *key_at_start)
{
	auto_free char *key = cache_key(c);
	json_auto_t *value =
		allocated(json_pack("{so sO}", "speed", describe_speed(c), "lines", c->kept));

	if (!strcmp(key, key_at_start))
		cache_save(key, value);
}

/* A group's rounds are spread over those of the prices that are left after the check. */
static void advance(struct calibration c, const struct calibration_group *group,
		    struct group_state *state)
{
	int since_check = c.round + 1 - CHECK_ROUNDS;
	int places = LEAST_CALIBRATION_ROUNDS + 1 - CHECK_ROUNDS;

	c.group = group->name;
	if (!since_check && (!group->is_wanted || group->is_wanted(c.options))) {
		state->key = cache_key(&c);
		if (!reuse(&c, group, state->key))
			state->kept = allocated(json_array());
	}
	c.kept = state->kept;
	while (state->kept && state->rounds * places / group->rounds <= since_check) {
		c.round = state->rounds++;
		group->measure(&c);
		if (state->rounds < group->rounds)
			continue;
		save(&c, state->key);
		json_decrefp(&state->kept);
	}
}

void calibration_round(const struct options *o, int round)
{
	struct calibration c = { .options = o,
				 .modes = o->modes,
				 .mode_count = o->setting_count,
				 .choice = cpu_choice_make(o),
				 .round = round };

	c.kept = price_lines = price_lines ?: allocated(json_array());
	check(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the calibration's processes");
	/* Mirrored, so that the loops that matter most meet their twins before the noise changes.
	 */
	measure_prices(&c, round % 2, true);
	measure_prices(&c, !(round % 2), false);
	for (size_t i = 0; i < COUNT_OF(groups); i++)
		advance(c, groups[i], &states[i]);
	if (round + 1 >= LEAST_CALIBRATION_ROUNDS)
		json_array_clear(price_lines);
	check(prctl(PR_SET_CHILD_SUBREAPER, 0), "stop adopting processes");
	store_sync();
}
