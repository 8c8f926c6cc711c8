/* Reasons against time slices. Each is a clause that can follow "because", or NULL. */
#ifndef KERNTAX_SAFETY_H
#define KERNTAX_SAFETY_H

#include "session/run.h"

/* Why there can be none, even with --pairing slices. */
char *obstacle_to_slices(const struct options *options);
/* Why `auto` does without them, whatever the workload does. */
char *objection_from_options(const struct options *options);
/* What the sides' surveyed warm-ups come to, taken together. */
char *objection_from_surveys(const struct options *options, const struct survey *surveys,
			     const struct side_time *times);

#endif
