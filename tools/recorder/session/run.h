/* One run: the workload once, in one mode, with one pass's probes. */
#ifndef KERNTAX_RUN_H
#define KERNTAX_RUN_H

#include "config/options.h"

#define WARM_UP (-1) /* as a round: the run is not recorded */

void run_once(const struct options *options, const struct mode *mode, enum pass pass, int round);

#endif
