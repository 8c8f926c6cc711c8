/*
 * Which CPUs to calibrate on. Prices differ between the core types of a hybrid processor, and on
 * nohz_full CPUs, which do more at each kernel entry. They must come from the workload's kind.
 */
#ifndef KERNTAX_CPU_CHOICE_H
#define KERNTAX_CPU_CHOICE_H

#include "config/options.h"

struct cpu_choice {
	int cpu;
	int other_cpu;	  /* for a loop that needs two; -1 if there is none */
	const char *kind; /* empty for an ordinary CPU of a processor that is not hybrid */
};

bool cpu_kinds_differ(void);
/* A handler for the workload's records, which notes the CPUs that it keeps busy. */
void cpu_choice_note(const void *record, size_t bytes);
/* The kind that has had most of the workload's time, or else the fastest that it may run on. */
struct cpu_choice cpu_choice_make(const struct options *options);

#endif
