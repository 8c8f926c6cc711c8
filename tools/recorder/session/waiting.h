/* What the recorder does while a run goes on: as little as it can. */
#ifndef KERNTAX_WAITING_H
#define KERNTAX_WAITING_H

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

enum wait_end {
	WAIT_READABLE,
	WAIT_DEADLINE,
	WAIT_INTERRUPTED,
};

/* Serve the probes and the markers until `fd`, which may be -1, is readable. */
enum wait_end serve_until(int fd, int64_t deadline_ns, bool keep_ticks);
/* Call it before a bare pass. */
void warn_of_other_tracers(void);

#endif
