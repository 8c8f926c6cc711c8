/*
 * Give the BPF programs' stacks their names while the run goes on. perf reports each fork, exec and
 * mmap; those and the samples are put in order of time, so each sample meets the mappings it had.
 */
#ifndef KERNTAX_SAMPLES_H
#define KERNTAX_SAMPLES_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

#include "config/options.h"
#include "rows.h"

/* For the descendants of these two processes; either may be 0. */
void samples_start(const struct options *o, pid_t first, pid_t second);
void samples_add(const struct sample_record *sample, size_t bytes);
void samples_add_piece(const struct stack_piece *piece);
/* Readable when a process has mapped a file. -1 outside a pass that takes stacks. */
int samples_poll_fd(void);
/* Empty the probes' rings, in any pass, and name the samples that are due. */
void samples_consume(void);
/* Whether a mapping is waiting for the next samples_consume(). */
bool samples_pending(void);
void samples_finish(json_t *lost);

#endif
