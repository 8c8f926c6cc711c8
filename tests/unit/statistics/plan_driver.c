/* Follow the recorder's plan on times that are given, by a clock that only the passes move. */
#include <stdlib.h>

#include "session/plan.h"

struct outcome {
	int pass_rounds[PASS_COUNT];
	double ratio;
	double log_width;
	int64_t spent_ns;
	int64_t lacking_ns;
};

/* Returns false if the plan wants more than the `rows` of `times`. */
bool follow(const struct wishes *wishes, const double *times, int rows, double pass_ns,
	    struct outcome *outcome)
{
	double *readings = calloc(rows, wishes->sides * sizeof(*readings));
	unsigned int passes;
	struct plan plan;

	if (!readings)
		return false;
	plan_begin(&plan, *wishes, readings);
	plan.pass_ns = pass_ns;
	plan.cpu_ns = pass_ns / wishes->sides;
	while ((passes = plan_next(&plan)) && plan.rounds < rows) {
		plan_note(&plan, passes,
			  passes & IN(PASS_BARE) ? times + plan.rounds * wishes->sides : NULL);
		plan.spent_ns += pass_ns * __builtin_popcount(passes);
	}
	*outcome = (struct outcome){ .ratio = plan.weakest.ratio,
				     .log_width = plan.weakest.log_width,
				     .spent_ns = plan.spent_ns,
				     .lacking_ns = plan_lacking_ns(&plan) };
	for (int pass = 0; pass < PASS_COUNT; pass++)
		outcome->pass_rounds[pass] = plan.pass_rounds[pass];
	free(readings);
	return !passes;
}
