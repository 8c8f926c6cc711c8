/* What the counting programs and the recorder both read. */
#ifndef KERNTAX_COUNT_H
#define KERNTAX_COUNT_H

#include <linux/types.h>

enum counter {
	COUNTER_SYSCALLS,
	COUNTER_FAULTS,
	COUNTER_USER_FAULTS,
	COUNTER_SWITCHES,
	COUNTER_MM_SWITCHES,
	COUNTER_IRQS,
	COUNTER_USER_IRQS,
	COUNTER_TLB_FLUSHES,
	COUNTER_SLEEPS,
	COUNTER_VM_EXITS,
	COUNTER_VM_USER_EXITS,
	COUNTER_COUNT,
};

#define MAX_CHOSEN_PIDS 16
#define PID_IDLE 0
#define PID_HIDDEN (-1) /* outside the recorder's PID namespace */

struct count_owner {
	__u64 cgroup;
	__s32 pid;
	__u32 unused;
	char name[16];
};

/* With the CPU in the key, no two CPUs write to one row, and idle CPUs cost no memory. */
struct count_key {
	struct count_owner owner;
	__u32 window;
	__u32 cpu;
};

struct counts {
	__u64 of[COUNTER_COUNT];
};

#endif
