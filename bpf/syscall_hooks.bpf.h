/* The two ways to put a program on sys_enter or sys_exit. probes/syscall_hooks.c chooses. */
#ifndef KERNTAX_SYSCALL_HOOKS_BPF_H
#define KERNTAX_SYSCALL_HOOKS_BPF_H

#include "arch.bpf.h"

/*
 * Begins a function of `ctx`, `regs` and, on sys_enter, `number`. It makes the programs `name` and
 * `name`_by_perf. The second returns 1, because 0 would hide the event from perf's other users.
 */
#define ON_SYSCALL(edge, name)                                                                 \
	static __always_inline int name##_body(void *ctx, struct pt_regs *regs, __u64 number); \
	SEC("tp_btf/" #edge) int name(__u64 *args)                                             \
	{                                                                                      \
		return name##_body(args, (struct pt_regs *)args[0], args[1]);                  \
	}                                                                                      \
	SEC("tp/raw_syscalls/" #edge) int name##_by_perf(void *ctx)                            \
	{                                                                                      \
		struct pt_regs *regs = saved_registers(current_task());                        \
                                                                                               \
		name##_body(ctx, regs, (int)arch_syscall_number(regs));                        \
		return 1;                                                                      \
	}                                                                                      \
	static __always_inline int name##_body(void *ctx, struct pt_regs *regs, __u64 number)

#endif
