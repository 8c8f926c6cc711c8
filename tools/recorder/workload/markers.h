/* The recorder's end of kerntax.h: the boundary word, and a log for each process that ticks. */
#ifndef KERNTAX_MARKERS_H
#define KERNTAX_MARKERS_H

#include <jansson.h>

#include "config/options.h"

/* After probes_load(), if there is one. */
/* `probes_fd` holds the boundary word of the probes; without probes it is -1. */
void markers_init(const struct options *options, int probes_fd);
/* Make the probes start new blocks. Returns the time. */
int64_t mark_boundary(void);

/* Readable when a process asks for a log. -1 without `--tick marker`. */
int markers_poll_fd(void);
/* Serve new processes and empty the logs; into the recording if `keep` is set. */
void markers_consume(bool keep);
/* At the end of a run. */
void markers_close_logs(json_t *lost);

#endif
