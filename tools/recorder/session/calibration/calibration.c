#include "session/calibration/calibration.h"

#include <sys/prctl.h>

#include "base/messages.h"
#include "probes/probes.h"
#include "session/calibration/everyday_loops.h"
#include "session/calibration/groups.h"
#include "session/calibration/thunks.h"
#include "session/calibration/replicas.h"
#include "session/calibration/timing.h"
#include "store/manifest.h"
#include "store/store.h"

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
	&working_sets, &kernel_thunks, &program_thunks, &everyday_loops, &replica_group,
};

static struct group_state states[COUNT_OF(groups)];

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
		groups_advance(c, LEAST_CALIBRATION_ROUNDS, groups[i], &states[i]);
	if (round + 1 >= LEAST_CALIBRATION_ROUNDS)
		json_array_clear(price_lines);
	check(prctl(PR_SET_CHILD_SUBREAPER, 0), "stop adopting processes");
	store_sync();
}
