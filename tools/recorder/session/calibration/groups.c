#include "session/calibration/groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/messages.h"
#include "base/order.h"
#include "session/calibration/cache.h"

/* After this many rounds of fresh loops, the machine's speed is known well enough to compare. */
#define ROUNDS_TO_KNOW_SPEED 3
/* One loop may stray further than all together. Beyond this factor, it is no noise. */
#define ONE_LOOP_SLACK 1.5

static const json_t *price_lines;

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
	qsort(times_ns, count, sizeof(*times_ns), by_double);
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

void groups_advance(struct calibration c, int price_rounds, const struct calibration_group *group,
		    struct group_state *state)
{
	int since_check = c.round + 1 - ROUNDS_TO_KNOW_SPEED;
	int places = price_rounds + 1 - ROUNDS_TO_KNOW_SPEED;

	price_lines = c.kept;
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
