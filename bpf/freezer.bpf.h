/*
 * Keeping the cgroup freezer out of the ledger. To freeze a side, the kernel makes every thread
 * pass through get_signal(), and none of that is the workload's doing.
 *
 * A running thread is interrupted and switched out there. It is `paused`: neither that switch nor
 * the one back is booked. The same goes when the recorder takes its CPU in order to freeze it.
 *
 * A sleeping thread is `roused`. It leaves its syscall, is frozen, restarts the syscall and sleeps
 * again. That is a detour: the hooks do not see the thread, so its ledger has one unbroken wait.
 * A thread that was waiting for a CPU makes a detour too. One whose syscall is cut short before it
 * sleeps is `restarting`, and the two calls count as one.
 */
#ifndef KERNTAX_FREEZER_BPF_H
#define KERNTAX_FREEZER_BPF_H

#include "follow.bpf.h"

/* ERESTARTSYS to ERESTART_RESTARTBLOCK, which no program ever sees. */
#define FIRST_RESTART_CODE 512
#define LAST_RESTART_CODE 516

static __always_inline bool slicing(void)
{
	return may_slice && slicer;
}

static __always_inline bool is_slicer(struct task_struct *task)
{
	return may_slice && (__u64)task == slicer;
}

static __always_inline bool must_freeze(struct task_struct *task)
{
	return slicing() && FIELD(task->jobctl) & JOBCTL_TRAP_FREEZE;
}

/* From the freezer's trap until it has left it again. */
static __always_inline bool is_in_freezer(struct task_struct *task)
{
	return slicing() && BPF_CORE_READ_BITFIELD_PROBED(task, frozen);
}

/* A thread counts as frozen before it is switched out, so a prompt thaw can precede that switch. */
static __always_inline bool is_freezers(struct task_struct *task)
{
	return must_freeze(task) || is_in_freezer(task);
}

/* At its switch out. With a freeze pending, no other interruptible sleep begins. */
static __always_inline bool is_freezing(struct task_struct *task, bool preempted)
{
	return !preempted && state_of(task) & TASK_INTERRUPTIBLE && is_freezers(task);
}

static __always_inline bool will_restart(struct pt_regs *regs)
{
	long error = -arch_syscall_result(regs);

	return error >= FIRST_RESTART_CODE && error <= LAST_RESTART_CODE;
}

static __always_inline bool is_in_syscall(struct thread *t)
{
	return KEY_KIND(t->at.task_state) == KIND_SYSCALL && !t->at.in_fault;
}

/* At its switch in. In user code it can do nothing before it freezes. */
static __always_inline bool starts_detour(struct thread *t, struct task_struct *task)
{
	if (!slicing())
		return false;
	return t->at.roused ||
	       (must_freeze(task) && !t->at.in_fault && KEY_KIND(t->at.task_state) == KIND_USER &&
		!(FIELD(task->flags) & PF_EXITING));
}

/* The thread on a detour has something to do after all, so this is where its wait ends. */
static __always_inline struct thread *end_detour(struct cpu_state *cpu)
{
	struct thread *t = thread_in(cpu->detour_slot);
	struct event e = { .name = bpf_get_smp_processor_id() };

	if (!t)
		return NULL;
	e.type = t->at.paused ? EVENT_RESUME : EVENT_SWITCH_IN;
	t->at.roused = t->at.paused = false;
	stamp(&e);
	apply_own(t, &e);
	cpu->slot = cpu->detour_slot;
	cpu->detour_slot = 0;
	return t;
}

#endif
