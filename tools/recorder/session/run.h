/* One run: the workload once, in one mode, with one pass's probes. */
#ifndef KERNTAX_RUN_H
#define KERNTAX_RUN_H

#include "config/options.h"

#define WARM_UP (-1) /* as a round: the run is not recorded */

struct side_time {
	int64_t wall_ns; /* without the time for which it was frozen */
	int64_t cpu_ns;
	double ops; /* or 0 */
};

struct side_time run_once(const struct options *options, const struct mode *mode, enum pass pass,
			  int round);

#endif
