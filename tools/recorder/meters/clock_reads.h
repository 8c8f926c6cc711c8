/* Counting a process's calls to the vDSO's clocks, which make no syscall, with breakpoints. */
#ifndef KERNTAX_CLOCK_READS_H
#define KERNTAX_CLOCK_READS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* From now until its next exec, with the tasks that it starts. False if that is not possible. */
bool clock_reads_watch(pid_t pid, uint64_t vdso);

struct clock_reads {
	uint64_t
		total; /* each watched process also counts for the read that drew attention to it */
	int most_looks; /* at which one process was found to have read it again */
};

struct clock_reads clock_reads_look(void);
void clock_reads_stop(void);

#endif
