/* Calibration loops of code such as programs really run, warm and after a switch or an entry. */
#ifndef KERNTAX_EVERYDAY_LOOPS_H
#define KERNTAX_EVERYDAY_LOOPS_H

#include "session/calibration/lines.h"

extern const struct calibration_group everyday_loops;

#endif
