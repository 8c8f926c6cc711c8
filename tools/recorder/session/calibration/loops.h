/* The loops that price the probes and the kernel's crossings. */
#ifndef KERNTAX_LOOPS_H
#define KERNTAX_LOOPS_H

#include <stddef.h>

#include "session/calibration/loop.h"

extern const struct loop loops[];
extern const size_t loop_count;

#endif
