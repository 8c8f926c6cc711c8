/* The order of the runs. */
#ifndef KERNTAX_ROUNDS_H
#define KERNTAX_ROUNDS_H

#include "config/options.h"

/* Warm up, calibrate, and make every round. */
void rounds_record(const struct options *options);

#endif
