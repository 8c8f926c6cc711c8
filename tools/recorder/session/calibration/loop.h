/* What a calibration loop is. Each runs in a child of its own, which exits afterwards. */
#ifndef KERNTAX_LOOP_H
#define KERNTAX_LOOP_H

#include <stdbool.h>
#include <stdint.h>

struct setting {
	bool traced;
	int other_cpu; /* a CPU besides the loop's own, or -1 */
	int pages;     /* the working set that each iteration goes through */
};

enum loop_flags {
	LOOP_TRACED = 1,      /* also run under the ledger, to find what the probes cost */
	LOOP_WORKING_SET = 2, /* run at several sizes of working set */
	LOOP_TWO_CPUS = 4,
	LOOP_PACED = 8, /* an iteration waits for an interrupt, however little that costs */
	LOOP_NET = 16,	/* its time is one timing less another, so noise can also shorten it */
	LOOP_LONG = 32, /* a few iterations already fill a chunk */
};

struct loop {
	const char *name;
	enum loop_flags flags;
	void (*set_up)(void);
	/* The time that `iterations` of the measured operation took. */
	int64_t (*run)(long iterations);
};

#endif
