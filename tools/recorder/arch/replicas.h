/* Copies of the instructions that mitigations add to the kernel, which can also run in user mode.
 */
#ifndef KERNTAX_ARCH_REPLICAS_H
#define KERNTAX_ARCH_REPLICAS_H

#include <stdbool.h>
#include <stddef.h>

#define MOST_REPLICAS 8

struct raw_syscall {
	long number;
	long arguments[3];
};

/* Makes the two syscalls in turn, `repeats` times each. False if one of them failed. */
typedef bool syscall_loop(const struct raw_syscall calls[2], long repeats);

struct replica {
	const char *name;
	syscall_loop *before; /* runs the instructions just before each syscall */
	syscall_loop *after;
};

extern const struct replica replicas[];
extern const size_t replica_count;

/* The same loop with nothing added. */
syscall_loop arch_plain_syscalls;

/* Takes this many cycles of the CPU's core clock, to the nearest 64. */
void arch_spend_cycles(long cycles);

#endif
