/* Time small loops in each mode, bare and under the ledger, into calibration.jsonl. */
#ifndef KERNTAX_CALIBRATION_H
#define KERNTAX_CALIBRATION_H

#include "config/options.h"

#define LEAST_CALIBRATION_ROUNDS 11

void calibration_round(const struct options *options, int round);

#endif
