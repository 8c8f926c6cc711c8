/* The locks that the workload waits for, and the work that it gives to kworkers. */
#ifndef KERNTAX_SYSTEM_TOTALS_H
#define KERNTAX_SYSTEM_TOTALS_H

#include "store/run_line.h"

struct kerntax_bpf;

void system_totals_init(struct kerntax_bpf *bpf);
/* Before the probes on locks are attached. */
void system_totals_learn_locks(void);
/* Those probes are attached: the kernel has their tracepoints. */
void system_totals_see_locks(void);

/* Around the measured part of a run. They do nothing if no probe is loaded. */
void system_totals_start(void);
void system_totals_stop(void);
/* Whether kworkers have yet to finish something that was queued in between. */
bool system_totals_await_work(void);
/* Once the probes of these passes are off: give each side's line its totals. */
void system_totals_take(unsigned int passes, struct run_line *const *lines, int count);

#endif
