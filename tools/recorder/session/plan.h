/* Which passes the next round has, and when there are enough. It reads no clock and runs nothing.
 */
#ifndef KERNTAX_PLAN_H
#define KERNTAX_PLAN_H

#include <stdbool.h>
#include <stdint.h>

#include "config/passes.h"
#include "session/precision.h"

#define MOST_ROUNDS 100000

/* What the user asked for. Each of the last three may be 0. */
struct wishes {
	int sides;
	int settings;
	unsigned int passes;
	int runs;
	double precision_pct;
	int64_t budget_ns;
};

struct plan {
	struct wishes wishes;
	struct goal goal;
	int64_t budget_ns;
	int least_rounds; /* whatever the budget */

	/* The caller keeps these up to date. */
	int64_t spent_ns;
	int64_t other_work_ns; /* still to come: the calibration, and the check of slices */
	double pass_ns;	       /* what one pass of a round takes */
	double cpu_ns;	       /* of the shortest side's run */

	int rounds;
	int pass_rounds[PASS_COUNT];
	struct readings readings;
	struct estimate weakest; /* all 0 until there is an interval */
};

/* Also to begin again. `times` has room for MOST_ROUNDS rows. */
void plan_begin(struct plan *plan, struct wishes wishes, double *times);
/* 0 when the recording is over. */
unsigned int plan_next(const struct plan *plan);
/* A round was made. `times` has each side's time for its work, or is NULL if that is not known. */
void plan_note(struct plan *plan, unsigned int passes, const double *times);

/* How many rounds of a pass there will be, as it looks now. */
int plan_rounds_of(const struct plan *plan, enum pass pass);
/* Those that give the headline. The sampler's may be more. */
int plan_rounds(const struct plan *plan);
int64_t plan_left_ns(const struct plan *plan);
/* How many more rounds than planned the goal would take, or 0, and how long those would be. */
int plan_lacking_rounds(const struct plan *plan);
int64_t plan_lacking_ns(const struct plan *plan);
/* Whether the spread of the times has a say in how many rounds there are. */
bool plan_stops_when_sure(const struct plan *plan);

#endif
