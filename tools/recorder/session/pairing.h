/* How the runs of a round meet the same noise: in time slices, or whole and back to back. */
#ifndef KERNTAX_PAIRING_H
#define KERNTAX_PAIRING_H

#include "session/run.h"

/* Called before each run, each group of sliced runs and each pause, with words for it. */
typedef void announce_step(const char *what);

/* Make the warm-up runs, and choose. `times` gets each side's last one, or is left alone. */
void pairing_warm_up(const struct options *options, announce_step *announce,
		     struct side_time *times);
bool pairing_is_sliced(void);
/*
 * Run each of `passes` once for every side. With the bare pass, `times` gets each side's. Returns
 * false if slices were given up: no round so far counts, and the next one is round 0 again.
 */
bool run_round(const struct options *options, unsigned int passes, int round,
	       announce_step *announce, struct side_time *times);

#endif
