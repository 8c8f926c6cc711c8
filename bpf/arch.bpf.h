/*
 * All that the probes know of the CPU architecture. One file in arch/, which the build names in
 * ARCH_FILE, defines these. They are inlined, because a call costs more than most of them do.
 *
 * It also defines:
 *   ARCH_USER_FAULT_HOOK, ARCH_KERNEL_FAULT_HOOK  the sections of programs that see a fault begin
 *   ARCH_TIMER_VECTOR                             what arch_vector() gives for the CPU's timer
 *   ARCH_RESCHEDULE_VECTOR                        and for the interrupt that kicks a running task
 *   ARCH_SAMPLER_VECTOR                           and for the PMU's, unless that is an NMI
 *   ARCH_VECTORS_IN_HANDLERS                      a vector's tracepoint fires inside a handler's
 *   ARCH_TRACES_FLUSHES                           whether there is a tlb_flush tracepoint
 *   ARCH_CHILD_PASSES_SYS_EXIT                    as it returns from its parent's clone
 *   ARCH_INTERRUPT_FRAMES                         from a probe to a few of the interrupted code's
 *   ARCH_EXECVE                                   that syscall's number
 *   ARCH_USER_ADDRESS_BITS                        of code that does not ask for a high address
 *   ARCH_RED_ZONE_BYTES                           how far below its stack pointer code keeps data
 *   ARCH_STACK_BYTES                              of a kernel stack, if older kernels are to work
 *   __TARGET_ARCH_*                               for libbpf's headers
 */
#ifndef KERNTAX_ARCH_BPF_H
#define KERNTAX_ARCH_BPF_H

#include "kernel.h"
#include "rows.h"

struct pt_regs;

struct user_place {
	__u64 address;
	__u64 stack_pointer;
	__u64 fresh_return; /* what a call that was only just made would return to */
};

/* Of the registers that a task saved when it entered the kernel. Negative outside a syscall. */
static __always_inline long arch_syscall_number(struct pt_regs *regs);
/* At sys_exit: what it returns, and its first four arguments. */
static __always_inline long arch_syscall_result(struct pt_regs *regs);
static __always_inline void arch_syscall_arguments(struct pt_regs *regs, __u64 arguments[4]);
/* In an interrupt's hook: not by a syscall, not even one that has yet to reach sys_enter. */
static __always_inline bool arch_entered_by_interrupt(void *ctx, struct pt_regs *regs);
/* Whether the syscall is in the 32-bit ABI: that of any task, and that of the running one. */
static __always_inline bool arch_task_in_compat_syscall(struct task_struct *task);
static __always_inline bool arch_in_compat_syscall(struct pt_regs *regs);
/* Whether anyone has a probe on the syscall tracepoints. */
static __always_inline bool arch_syscalls_traced(struct task_struct *task);
/* Whether the hardware flushes this address space on other CPUs, unseen. `mm` may be NULL. */
static __always_inline bool arch_broadcasts_flushes(struct mm_struct *mm);
/* At sched_switch: whether the address space is about to change, with no tlb_flush to say so. */
static __always_inline bool arch_switches_mm_unseen(struct task_struct *prev,
						    struct task_struct *next);

/* Where the task's vDSO is mapped. */
static __always_inline __u64 arch_vdso(struct task_struct *task);

/* In ARCH_USER_FAULT_HOOK. */
static __always_inline __u64 arch_fault_address(void *ctx);
static __always_inline __u64 arch_faulting_instruction(void *ctx);
/* In ARCH_KERNEL_FAULT_HOOK: whether the code that faulted had interrupts masked. */
static __always_inline bool arch_faulted_while_masked(void *ctx);
/* From the arguments of a vector's tracepoint, and from a handler's name: 0 for a device's. */
static __always_inline __u8 arch_vector(__u64 *args);
static __always_inline __u8 arch_vector_of_handler(const __u64 name[4]);
/* Whether the function with this name is where a timer interrupt enters. */
static __always_inline bool arch_is_timer_entry(const __u64 name[4]);

static __always_inline bool arch_sample_in_kernel(struct bpf_perf_event_data *ctx);
static __always_inline __u64 arch_sample_stack_pointer(struct bpf_perf_event_data *ctx);
static __always_inline __u64 arch_sample_address(struct bpf_perf_event_data *ctx);
/* For struct surroundings. */
static __always_inline __u32 arch_sample_pointed_at(struct bpf_perf_event_data *ctx);
/* For a sample in user mode: whether no instruction has run since a syscall, or since a fault. */
static __always_inline bool arch_sample_follows_syscall(struct bpf_perf_event_data *ctx);
static __always_inline bool arch_sample_follows_fault(struct bpf_perf_event_data *ctx);

/* From the registers that the task last had in user mode. Sets `registers` and `is_32_bit`. */
static __always_inline struct user_place arch_take_user_registers(struct task_struct *task,
								  struct user_context *context);
/* The task's thread pointer, and whether that points at a C library's control block. */
static __always_inline __u64 arch_thread_block(struct task_struct *task);
static __always_inline bool arch_is_thread_block(__u64 address);

/* Those that the task saved when it entered the kernel. */
static __always_inline struct pt_regs *saved_registers(struct task_struct *task);

#include ARCH_FILE

/* They end its kernel stack, which KASAN doubles. */
static __always_inline struct pt_regs *saved_registers(struct task_struct *task)
{
#ifdef ARCH_STACK_BYTES
	if (!HAS_TYPED_TASKS)
		return BPF_CORE_READ(task, stack) +
		       (ARCH_STACK_BYTES << bpf_core_field_exists(task->kasan_depth)) -
		       sizeof(struct pt_regs);
#endif
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

/* For a program that the recorder runs: whether saved_registers() is right about this kernel. */
static __always_inline bool finds_saved_registers(__u64 bpf_syscall)
{
	return arch_syscall_number(saved_registers(current_task())) == (long)bpf_syscall;
}

#endif
