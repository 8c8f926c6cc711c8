/* Counting a process's calls to the vDSO's clocks, which make no syscall, with breakpoints. */
#ifndef KERNTAX_CLOCK_READS_H
#define KERNTAX_CLOCK_READS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* From now until its next exec, with the tasks that it starts. False if that is not possible. */
bool clock_reads_watch(pid_t pid, uint64_t vdso);
/* Of all that are watched. Each also counts for the read that drew attention to it. */
uint64_t clock_reads_so_far(void);
void clock_reads_stop(void);

#endif
