/* The ledger's hooks in the scheduler, which also keep track of what each CPU is running. */
#ifndef KERNTAX_SCHEDULER_BPF_H
#define KERNTAX_SCHEDULER_BPF_H

#include "ledger.bpf.h"
#include "work.bpf.h"

static __always_inline __u32 task_actor(struct cpu_state *cpu, struct task_struct *task)
{
	struct actor_name name = {};

	if (!FIELD(task->pid))
		return ACTOR_IDLE;
	take_name(task, name.words);
	return named_actor(cpu, &name, 0);
}

/* Unlike sched_wakeup, this always runs in the waker's context. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *args)
{
	struct cpu_state *cpu = only_value(&cpus);
	struct thread *t;
	__u64 now_ns;

	if (!cpu)
		return 0;
	/* The timer that ends a slice is not the workload's. */
	if (is_slicer((struct task_struct *)args[0]) && cpu->irq == ACTOR_TIMER)
		cpu->irq_start_ns = 0;
	t = if_traced(remembered(cpu, (struct task_struct *)args[0]));
	if (!t)
		return 0;
	if (is_slicer(current_task()) && !cpu->irq && !running_softirq(cpu)) {
		if (t->at.off_cpu && t->at.asleep && !t->at.woken_ns && is_in_syscall(t))
			t->at.roused = true;
		return 0;
	}
	/* First, because reading the clock waits for every instruction before it. */
	now_ns = bpf_ktime_get_ns();
	t->at.waker = cpu->irq ?: running_softirq(cpu) ?: task_actor(cpu, current_task());
	t->at.woken_ns = own_time(t, now_ns);
	return 0;
}

/* `e` is stamped. */
static __always_inline void switch_in(struct cpu_state *cpu, struct thread *t, struct event *e,
				      struct task_struct *task, struct task_struct *previous,
				      __u64 turn_ns)
{
	bool was_detour = cpu->detour_slot, detour = t && starts_detour(t, task);

	cpu->slot = t && !detour ? t->at.slot : 0;
	cpu->detour_slot = detour ? t->at.slot : 0;
	if (!t || detour)
		return;
	if (may_slice && t->at.paused) {
		bool waited = previous && previous->pid && !is_slicer(previous) && !was_detour;

		t->at.paused = false;
		e->type = EVENT_RESUME;
		e->name = bpf_get_smp_processor_id();
		e->value = waited ? task_actor(cpu, previous) : ACTOR_NONE;
		submit_stamped(t, e);
		return;
	}
	e->type = EVENT_SWITCH_IN;
	e->flags = previous && arch_switches_mm_unseen(previous, task) ? TO_NEW_MM : 0;
	e->name = bpf_get_smp_processor_id();
	/* It did not wait behind a task of another CPU. */
	e->length_ns = t->at.cpu == e->name && turn_ns < ~0U ? turn_ns : 0;
	e->value = previous ? task_actor(cpu, previous) : ACTOR_NONE;
	submit_stamped(t, e);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *args)
{
	struct task_struct *prev = (struct task_struct *)args[1];
	struct task_struct *next = (struct task_struct *)args[2];
	struct cpu_state *cpu = only_value(&cpus);
	bool preempted = args[0];
	struct thread *leaving, *arriving;
	struct event e = {};
	__u64 turn_ns;
	__u32 slot;

	if (!cpu)
		return 0;
	stamp(&e);
	turn_ns = cpu->task == (__u64)prev ? e.time_ns - cpu->task_since_ns : 0;
	cpu->task_since_ns = e.time_ns;
	if (cpu->task != (__u64)prev && !cpu->slot && traced(prev))
		count_loss(LOSS_SWITCHES, 1);
	cpu->task = (__u64)next;
	switch_work(cpu, prev, next, e.time_ns);
	arriving = remembered(cpu, next);
	slot = cpu->slot ?: cpu->detour_slot;
	leaving = thread_in(slot);
	if (leaving && state_of(prev) == TASK_DEAD) {
		close_ledger_at(leaving, &e);
		forget((__u64)prev, slot);
	} else if (may_slice && leaving && !cpu->slot) {
		/* It is back in the sleep that its ledger never left. */
		if (!preempted && state_of(prev) && !is_freezers(prev))
			leaving->at.roused = false;
	} else if (leaving && (is_freezing(prev, preempted) ||
			       (is_slicer(next) && (preempted || !state_of(prev))))) {
		leaving->at.paused = true;
		e.type = EVENT_PAUSE;
		submit_stamped(leaving, &e);
	} else if (leaving) {
		note_broadcasts(prev);
		e.type = EVENT_SWITCH_OUT;
		e.flags = (!preempted && state_of(prev) ? TO_SLEEP : 0) |
			  (arriving ? 0 : TO_UNTRACED);
		e.value = e.flags & TO_SLEEP ? ACTOR_NONE : task_actor(cpu, next);
		submit_stamped(leaving, &e);
	}
	switch_in(cpu, if_traced(arriving), &e, next, prev, turn_ns);
	return 0;
}

/* Some kernels do not report every switch. A thread of ours then arrives from nobody. */
static __always_inline void notice_arrival(struct cpu_state *cpu, struct task_struct *task)
{
	struct event e = {};

	if (cpu->task == (__u64)task)
		return;
	cpu->task = (__u64)task;
	stamp(&e);
	cpu->task_since_ns = e.time_ns;
	switch_work(cpu, NULL, task, e.time_ns);
	switch_in(cpu, traced(task), &e, task, NULL, 0);
}

/*
 * Without these two, the scheduler's time counts as the syscall's that slept. After an IBPB it
 * runs cold, which on some CPUs costs more than the barrier. Not every kernel has them.
 */
SEC("raw_tp/sched_entry_tp")
int on_schedule_entry(void *ctx)
{
	return submit_to_running(EVENT_SCHEDULE_BEGIN, 0, 0);
}

SEC("raw_tp/sched_exit_tp")
int on_schedule_exit(void *ctx)
{
	struct cpu_state *cpu = only_value(&cpus);
	struct event e = { .type = EVENT_SCHEDULE_END };
	struct thread *t;

	if (!cpu)
		return 0;
	if (!cpu->slot)
		notice_arrival(cpu, current_task());
	t = thread_in(cpu->slot);
	if (t)
		submit(t, &e);
	return 0;
}

#endif
