/* Turn the records in the rings into rows of the recording. */
#ifndef KERNTAX_RECORDS_H
#define KERNTAX_RECORDS_H

#include <stddef.h>
#include <stdint.h>

#include "rows.h"

void records_store(const void *record, size_t bytes);

struct ledger_sums {
	uint64_t transitions; /* syscalls, faults and switches */
	int64_t busy_ns;
};

/* Of the rows that have been stored since the last call. */
struct ledger_sums records_take_sums(void);

#endif
