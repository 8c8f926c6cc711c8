/* The counting BPF programs. Nothing is pinned, so all of it ends with this process. */
#ifndef KERNTAX_TRANSITION_COUNTS_H
#define KERNTAX_TRANSITION_COUNTS_H

#include <jansson.h>
#include <stdint.h>

#include "count.h"

struct selection {
	int32_t pids[MAX_CHOSEN_PIDS];
	int pid_count;
	uint64_t cgroup; /* its id, or 0 for all */
};

void counters_load(const struct selection *selection, uint32_t max_rows);
void counters_forget_pid(int index);
void counters_attach(void);
/* While they are attached: count VM exits too, if KVM has been loaded since. */
void counters_look_for_kvm(void);
void counters_detach(void);
/*
 * What a null syscall takes now. While the probes are attached, it takes their whole path.
 * Only for between windows, since it empties the table.
 */
double counters_time_syscall(void);
/* From now on, events go to this window. With 0 they are not counted. */
void counters_set_window(uint32_t window);
/* Remove the rows of all windows but the open one, and give their sums over CPUs. */
json_t *counters_take(void);
/* Since the last call: events that found the table full or interrupted their own probe. */
uint64_t counters_take_dropped(void);

#endif
