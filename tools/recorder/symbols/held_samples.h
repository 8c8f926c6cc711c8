/* Samples in generated code wait here until the run's end, when their names are known. */
#ifndef KERNTAX_HELD_SAMPLES_H
#define KERNTAX_HELD_SAMPLES_H

#include "symbols/stack_table.h"

/* As store_sample(), which it calls at once unless a frame has a JIT's site. */
void store_or_hold_sample(struct sample_row row, const char *process, const struct frame *frames,
			  size_t depth);
void store_held_samples(void);

#endif
