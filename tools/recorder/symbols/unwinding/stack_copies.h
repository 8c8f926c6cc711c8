/*
 * The pieces of user stacks that the probes send ahead of each sample. They are the workload's
 * data: they stay in memory until their sample is unwound, and nothing but that reads them.
 */
#ifndef KERNTAX_STACK_COPIES_H
#define KERNTAX_STACK_COPIES_H

#include <stdbool.h>
#include <stdint.h>

#include "rows.h"

struct stack_copy;

/* Takes over a piece from malloc(). Pieces and samples must come in order of time. */
void stack_copies_add(struct stack_piece *piece);
/* NULL if none of this sample's stack has come. */
const struct stack_copy *stack_copy_of(const struct sample_record *sample);
void stack_copies_drop(const struct sample_record *sample);
void stack_copies_clear(void);

/* A number of 4 or 8 bytes. False if it was not copied, or `copy` is NULL. */
bool stack_copy_read(const struct stack_copy *copy, uint64_t address, unsigned int size,
		     uint64_t *value);

#endif
