/*
 * What a sample at a thunk stands for on this CPU. Small programs run with and without replicas of
 * the thunks in turns, and then with them under the recording's own sampler.
 */
#ifndef KERNTAX_THUNKS_H
#define KERNTAX_THUNKS_H

#include "session/calibration/lines.h"

/* The forms that the kernel uses, and those of the compilers' forms that it does not. */
extern const struct calibration_group kernel_thunks, program_thunks;

#endif
