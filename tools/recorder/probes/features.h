/* What works on this kernel, and who else traces it. Features are tried, never inferred. */
#ifndef KERNTAX_FEATURES_H
#define KERNTAX_FEATURES_H

#include "config/options.h"

/* One JSON object on standard output. */
void print_features(struct options *options);
/* NULL, or a description of somebody else's tracer. Call it with our probes off. */
const char *other_tracer(void);

#endif
