/*
 * All that the recorder knows of the CPU architecture. The build compiles those files of this
 * folder that are named after the compiler's target. bpf/arch.bpf.h is the same for the probes.
 */
#ifndef KERNTAX_ARCH_H
#define KERNTAX_ARCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "rows.h"

#define FUNCTION_START_BYTES 64

struct clone_args;

struct syscall_table {
	const char *prefix; /* before the number of a syscall that has no name */
	const char *names[SYSCALL_UNKNOWN];
};

/* An interrupt of the CPU's own, and no device's. */
struct vector {
	uint32_t number;
	const char *name;
	const char *tracepoint; /* without _entry or _exit; NULL if its handler tells */
	bool rare;
	bool in_handler; /* the tracepoints of a handler lie around its own */
};

struct architecture {
	const char *name;	  /* as uname gives it */
	const char *oldest_linux; /* that takes the probes; only for messages */
	/* What the probes cannot see, in the words of the recording's manifest, up to a NULL. */
	const char *const *unobserved;
	bool traces_flushes;
	bool pmu_raises_nmi;
	bool logs_mitigations; /* some that are in force show only in the kernel's log */

	const struct syscall_table *native_syscalls;
	const struct syscall_table *compat_syscalls; /* those of 32-bit programs */
	const struct vector *vectors;		     /* up to one without a name */
	const char *library_folder;
	const char *const *vdso_clocks; /* up to a NULL */

	/* Patterns for fnmatch(), up to a NULL. */
	const char *const *thunk_symbols;
	const char *const *interrupt_entry_symbols;
	const char *const *alias_symbols; /* second names, which lose to any other */

	/* Its signature, or "" on bare metal. */
	const char *(*hypervisor)(void);
	bool (*is_emulated)(void);
	/* A line for each feature that /proc/cpuinfo leaves out. The caller frees it. */
	char *(*hidden_features)(void);
	/* The length of the stack check that a Go function starts with. 0 for any other code. */
	size_t (*go_stack_check_bytes)(const char code[FUNCTION_START_BYTES]);
	/*
	 * clone3() for a child that borrows our stack. It runs `start`, which must not return.
	 * Returns the child's id, or an error's number negated.
	 */
	long (*clone_and_call)(struct clone_args *request, void (*start)(void *), void *argument);
};

extern const struct architecture arch;

/* The calibration times these, so they are called directly: mitigations slow indirect calls. */

/* A steady counter that is read without entering the kernel. */
uint64_t arch_cycles(void);
/* The hint that a loop is spinning. */
void arch_pause(void);
/* Take up to 16384 conditional branches, each at an address of its own. */
void arch_run_branches(long count);

#endif
