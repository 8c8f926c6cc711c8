/* The machine's CPUs: lists of them, and the time that they have been busy. */
#ifndef KERNTAX_CPUS_H
#define KERNTAX_CPUS_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/* False unless it is a list such as 0-3,8. */
bool read_cpu_list(const char *text, cpu_set_t *cpus);
bool cpu_is_online(int cpu);
/* The time that all CPUs have been busy since boot, in steps of a clock tick. */
int64_t machine_busy_ns(void);
/* Time that a hypervisor has taken from these CPUs since boot, in steps of a clock tick. */
int64_t machine_stolen_ns(const cpu_set_t *cpus);

#endif
