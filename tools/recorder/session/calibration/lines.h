/* The lines of calibration.jsonl, and the groups in which they are measured. */
#ifndef KERNTAX_LINES_H
#define KERNTAX_LINES_H

#include <jansson.h>

#include "config/options.h"
#include "session/calibration/cpu_choice.h"

/* One round of one group. */
struct calibration {
	const struct options *options;
	/* One of each: sides that differ only in their command share their calibration. */
	const struct mode *modes;
	int mode_count;
	struct cpu_choice choice;
	const char *group; /* NULL for the loops that price the probes */
	int round;	   /* from 0 in each group */
	json_t *kept;	   /* the group's lines so far, for lines_reuse() */
};

/* Lines that a later recording of the same boot may reuse. None is timed under the ledger. */
struct calibration_group {
	const char *name;
	int rounds;
	/* By how much the machine's speed may differ from then, such as 0.1. */
	double tolerance;
	void (*measure)(const struct calibration *calibration);
	bool (*is_wanted)(const struct options *options); /* or NULL for always */
};

/* Store `line`, with its mode, round, CPU and group. Takes the reference. */
void lines_add(const struct calibration *calibration, const struct mode *mode, json_t *line);
/* Store what another recording `kept`, marked as reused. */
void lines_reuse(const json_t *kept);

#endif
