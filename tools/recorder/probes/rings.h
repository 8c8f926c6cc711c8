/*
 * The ring buffers that bring the probes' records. Each CPU has its own. Where those would take
 * too much memory, CPUs share a few larger ones: a small ring for each would overflow under one
 * busy thread, with the others empty.
 */
#ifndef KERNTAX_RINGS_H
#define KERNTAX_RINGS_H

#include <stddef.h>
#include <stdint.h>

#include "config/options.h"

typedef void record_handler(const void *record, size_t bytes);

struct ring_plan {
	uint32_t bytes;	  /* of each ring */
	int shared_rings; /* 0 if each CPU has its own */
};

struct ring_plan plan_rings(const struct options *o);
/* Make the rings, and put each CPU's in the BPF array `map`. */
void rings_make(const struct options *o, int map);
int rings_poll_fd(void);
/* At least all that they held at the call. */
void rings_consume(record_handler *handler);

#endif
