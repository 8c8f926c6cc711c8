/*
 * Where a sample lies in relation to the last return or indirect branch.
 *
 * A thunk makes the CPU mispredict, and then wait for the instructions at the true destination.
 * An interrupt lets the oldest instruction finish, so a sample of that wait is not in the thunk:
 * it is one instruction past the destination. Samples two instructions past it show how many an
 * instruction there gets without any wait.
 */
#ifndef KERNTAX_LANDING_H
#define KERNTAX_LANDING_H

#include <stdbool.h>
#include <stdint.h>

#include "rows.h"

struct landing {
	/* SAMPLE_AFTER_RETURN or SAMPLE_AFTER_BRANCH, perhaps with SAMPLE_ONE_FURTHER; or 0. */
	uint8_t flags;
	uint64_t destination;
	uint64_t callee; /* of the call that was returned from; 0 if it was indirect */
	int pushed;	 /* words that have gone onto the stack since the destination */
};

/* Whether the return or branch went through a thunk is for the caller to find out. */
struct landing arch_landing(uint64_t address, const struct surroundings *around);

static inline const struct surroundings *surroundings_of(const struct sample_record *sample)
{
	return (const void *)&sample->addresses[sample->kernel_frames + sample->user_frames];
}

#endif
