#include "session/plan_words.h"

#include <math.h>

#include "base/clock.h"
#include "base/messages.h"

/* As --budget takes it. */
static char *time_in_words(double time_ns)
{
	double seconds = time_ns / SECOND;

	if (seconds > 10 * 3600)
		return text_of("%.0fh", ceil(seconds / 3600));
	return seconds > 180 ? text_of("%.0fmin", ceil(seconds / 60)) :
			       text_of("%.0fs", ceil(seconds));
}

static char *goal_in_words(const struct plan *plan)
{
	if (plan->wishes.sides == 1)
		return text_of("the mean is known to %g%%", 100 * plan->goal.precision);
	return text_of("the change is known to %g points%s", 100 * plan->goal.precision,
		       plan->goal.share_of_effect ? " or a tenth of itself" : "");
}

char *plan_in_words(const struct plan *plan, bool sliced)
{
	int64_t least_ns = plan->spent_ns + plan_left_ns(plan);
	auto_free char *least = time_in_words(least_ns), *most = time_in_words(plan->budget_ns);
	auto_free char *goal = goal_in_words(plan);
	const char *how = sliced ? " in time slices" : "";
	int rounds = plan_rounds(plan);

	if (plan_stops_when_sure(plan) && least_ns < plan->budget_ns &&
	    rounds >= LEAST_ROUNDS_TO_BE_SURE)
		return text_of("rounds%s until %s; %s to %s", how, goal, least, most);
	return text_of("%d round%s%s; about %s%s", rounds, rounds == 1 ? "" : "s", how, least,
		       plan->wishes.budget_ns && least_ns > plan->budget_ns ?
			       ", over the budget, as fewer tell nothing" :
			       "");
}

char *plan_outlook(const struct plan *plan, const struct options *o)
{
	const struct estimate *weakest = &plan->weakest;
	auto_free char *left = time_in_words(plan_left_ns(plan));
	double margin_pct = 100 * weakest->ratio * expm1(weakest->log_width);

	if (!weakest->rounds_due)
		return text_of("%s left", left);
	if (o->mode_count == 1)
		return text_of("%s left; mean +/- %.1f%%", left, margin_pct);
	return text_of("%s left; %s%s%+.2f%% +/- %.2f", left,
		       o->mode_count > 2 ? o->modes[weakest->side].name : "",
		       o->mode_count > 2 ? " " : "", 100 * (weakest->ratio - 1), margin_pct);
}
