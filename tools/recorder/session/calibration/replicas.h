/* What the replicas of mitigations add to a syscall, and how long a cycle of the CPU takes. */
#ifndef KERNTAX_CALIBRATION_REPLICAS_H
#define KERNTAX_CALIBRATION_REPLICAS_H

#include "session/calibration/lines.h"

extern const struct calibration_group replica_group;

#endif
