/* The state of the machine that the recording was made on. */
#ifndef KERNTAX_MACHINE_H
#define KERNTAX_MACHINE_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/* Copy it into the recording's machine/ folder. */
void machine_save(void);
bool machine_is_emulated(void);
/* The time that all CPUs have been busy since boot, in steps of a clock tick. */
int64_t machine_busy_ns(void);
/* Time that a hypervisor has taken from these CPUs since boot, in steps of a clock tick. */
int64_t machine_stolen_ns(const cpu_set_t *cpus);

#endif
