/* One pass of one round, with every side's run alive at once and taking turns. */
#ifndef KERNTAX_SLICED_RUNS_H
#define KERNTAX_SLICED_RUNS_H

#include "session/run.h"

/* The first guess at the sides' lengths and habits. Either may be all zero. */
void sliced_runs_plan(const struct options *options, const struct side_time *warm_ups,
		      const struct survey *surveys);
/* Returns NULL, or why nothing was recorded and slices must be given up. */
char *run_sliced(const struct options *options, enum pass pass, int round, struct side_time *times);

#endif
