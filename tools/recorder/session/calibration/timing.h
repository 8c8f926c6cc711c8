/* Time a calibration loop in each mode, in a child of its own. */
#ifndef KERNTAX_TIMING_H
#define KERNTAX_TIMING_H

#include "session/calibration/lines.h"
#include "session/calibration/loops.h"

/* Adds a line for each mode. */
void timing_measure(const struct calibration *calibration, const struct loop *loop,
		    struct setting setting);
/* Have a child on the calibration's CPU do `work` in `mode`. What it makes of `data` comes back. */
void timing_in_child(const struct calibration *calibration, const struct mode *mode,
		     void (*work)(void *data), void *data, size_t bytes);
/* The handler for the ledger's records while a loop is traced. */
void timing_take_record(const void *record, size_t bytes);

#endif
