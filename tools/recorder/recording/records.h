/* Turn the records in the rings into rows of the recording. */
#ifndef KERNTAX_RECORDS_H
#define KERNTAX_RECORDS_H

#include <stddef.h>
#include <stdint.h>

#include "rows.h"

void records_store(const void *record, size_t bytes);
/* How many syscalls, faults and switches have been stored since the last call. */
uint64_t records_take_transitions(void);

static inline size_t cells_in(size_t block_bytes)
{
	return (block_bytes - sizeof(struct block_header)) / sizeof(struct cell);
}

#endif
