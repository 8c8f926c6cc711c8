/* The state machine that turns one thread's events into exclusive states. */
#ifndef KERNTAX_STATES_BPF_H
#define KERNTAX_STATES_BPF_H

#include "arch.bpf.h"
#include "cells.bpf.h"
#include "exits.bpf.h"

enum event_type {
	EVENT_SYSCALL_BEGIN, /* name */
	EVENT_SYSCALL_END,   /* name, read only if the syscall never began */
	EVENT_FAULT_BEGIN,   /* flags */
	EVENT_FAULT_END,     /* name */
	EVENT_SOFTIRQ_BEGIN, /* name */
	EVENT_SOFTIRQ_END,
	EVENT_IRQ,	  /* a whole one, ending at time_ns; value: its actor; name: its flushes */
	EVENT_FLUSH,	  /* name: the reason; value: pages */
	EVENT_SWITCH_OUT, /* value: the next task's actor */
	EVENT_SWITCH_IN,  /* value, length_ns: the previous task and its turn; name: the CPU */
	EVENT_SCHEDULE_BEGIN,
	EVENT_SCHEDULE_END,
	EVENT_PAUSE,  /* a switch out for the freezer's sake */
	EVENT_RESUME, /* the switch in after it; value: the task that it waited behind; name: the
			 CPU */
	EVENT_VM_ENTRY,
	EVENT_VM_EXIT, /* name */
	EVENT_END,
};

/* Event flags, above those that go into a state. */
#define STATE_FLAGS 0xf
#define IN_IRQ 0x10
#define TO_SLEEP 0x20
#define TO_UNTRACED 0x40
#define TO_NEW_MM 0x80 /* a switch in, where no flush will say that the address space changes */

/* What the thread is doing, under any softirq and the scheduler. */
static __always_inline __u32 own_state(struct thread *t)
{
	return t->at.in_fault ? t->at.fault_state : t->at.task_state;
}

static __always_inline __u32 running_state(struct thread *t)
{
	if (t->at.softirq_state)
		return t->at.softirq_state;
	if (t->at.in_scheduler)
		return STATE(KIND_SWITCH, 0, SWITCH_SCHEDULE);
	return own_state(t);
}

static __always_inline void name_fault(struct thread *t, enum fault_name name)
{
	t->at.fault_state = STATE(KIND_FAULT, KEY_FLAGS(t->at.fault_state), name);
}

/* How many probes' cost is in the time that this one books. */
static __always_inline __u32 take_probes(struct thread *t)
{
	__u32 probes = 1 + t->at.other_probes;

	t->at.other_probes = 0;
	return probes;
}

/* The `other` under which a running state's time is booked. */
static __always_inline __u32 surroundings_of(struct thread *t, __u32 state)
{
	if (KEY_KIND(state) == KIND_SWITCH)
		return own_state(t);
	return may_run_guests && KEY_KIND(state) == KIND_USER ? t->at.open_exit : 0;
}

/* Book the time up to `now_ns` to whatever the thread is running. */
static __always_inline void run_until(struct thread *t, __u64 now_ns)
{
	__u32 state = running_state(t);

	if (KEY_KIND(state) != KIND_FAULT || t->at.spanning) {
		book(t, key_of(t, state, surroundings_of(t, state)), now_ns, 0, take_probes(t));
		return;
	}
	if (now_ns > t->at.since_ns) {
		t->at.fault_ns += now_ns - t->at.since_ns;
		t->at.since_ns = now_ns;
	}
	t->at.fault_probes += take_probes(t);
}

static __always_inline void end_fault(struct thread *t, enum fault_name name, __u64 now_ns)
{
	name_fault(t, name);
	book(t, key_of(t, t->at.fault_state, 0), now_ns, 1, take_probes(t));
	/* Second, because the cell now exists: making one may end the block that this belongs to.
	 */
	if (t->at.fault_probes)
		add_to_unhinted_cell(t->at.slot, key_of(t, t->at.fault_state, 0), t->at.fault_ns, 0,
				     t->at.fault_probes);
	t->at.fault_ns = 0;
	t->at.fault_probes = 0;
	t->at.in_fault = false;
}

static __always_inline void book_irq(struct thread *t, const struct event *e)
{
	bool crossed = (e->flags & FLAG_FROM_USER) && KEY_KIND(running_state(t)) == KIND_USER;
	__u32 flags = crossed ? FLAG_FROM_USER : e->flags & FLAG_IN_SECCOMP;
	__u64 key = key_of(t, STATE(KIND_IRQ, flags, 0), e->value);

	if (e->name) {
		count_one(t, key);
		key = key_of(t, STATE(KIND_TLB, 0, TLB_SHOOTDOWN), 0);
	}
	book(t, key, e->time_ns, 1, 1 + e->name);
}

static __always_inline void leave_cpu(struct thread *t, const struct event *e)
{
	if (e->flags & TO_UNTRACED)
		count_one(t, key_of(t, STATE(KIND_SWITCH, 0, SWITCH_OUT), 0));
	t->at.off_cpu = true;
	t->at.asleep = e->flags & TO_SLEEP;
	t->at.displaced_by = e->value;
	/* The name to use if a block ends before the fault does. */
	if (t->at.in_fault && t->at.asleep)
		name_fault(t, FAULT_MAJOR);
}

static __always_inline __u32 blocked_name(struct thread *t)
{
	if (t->at.in_fault)
		return BLOCKED_IN_FAULT;
	if (KEY_KIND(t->at.task_state) == KIND_SYSCALL)
		return KEY_NAME(t->at.task_state);
	return runs_vcpu(t) ? BLOCKED_IN_EXIT : BLOCKED_ELSEWHERE;
}

/* Book the time off the CPU, up to the switch or the end `e`. */
static __always_inline void end_wait(struct thread *t, const struct event *e)
{
	__u32 name = RUNQUEUE_WOKEN, previous = e->value, count = 1;
	__u64 now_ns = e->time_ns;

	if (t->at.asleep) {
		__u64 woken_ns = t->at.woken_ns;
		bool woken = woken_ns && woken_ns < now_ns;

		book(t, key_of(t, STATE(KIND_BLOCKED, 0, blocked_name(t)), woken ? t->at.waker : 0),
		     woken ? woken_ns : now_ns, 1, 0);
	} else if (t->at.displaced_by) {
		name = RUNQUEUE_PREEMPTED;
		/* The task that preempts is often a brief one, and another takes the longer turn.
		 */
		if (e->length_ns && previous != t->at.displaced_by &&
		    KEY_KIND(t->at.base_state) != KIND_IDLE) {
			book(t, key_of(t, STATE(KIND_RUNQUEUE, 0, name), t->at.displaced_by),
			     now_ns - e->length_ns, 1, 0);
			count = 0;
		} else {
			previous = t->at.displaced_by;
		}
	}
	/* An idle task is not waiting for the CPU. */
	if (KEY_KIND(t->at.base_state) == KIND_IDLE)
		t->at.since_ns = now_ns;
	else
		book(t, key_of(t, STATE(KIND_RUNQUEUE, 0, name), previous), now_ns, count, 0);
	t->at.woken_ns = 0;
	t->at.off_cpu = false;
}

static __always_inline __u64 switch_key(struct thread *t, enum switch_name name)
{
	return key_of(t, STATE(KIND_SWITCH, 0, name), own_state(t));
}

static __always_inline bool is_switch_flush(const struct event *e)
{
	return e->type == EVENT_FLUSH && e->name == TLB_REASON_SWITCH;
}

/* Whether nothing can nest around `e`, so that a fault that is still open has failed. */
static __always_inline bool is_top_level(struct thread *t, const struct event *e)
{
	return e->type == EVENT_SYSCALL_BEGIN || e->type == EVENT_SYSCALL_END ||
	       e->type == EVENT_FAULT_BEGIN || e->type == EVENT_VM_ENTRY ||
	       e->type == EVENT_VM_EXIT || (e->type == EVENT_END && !t->at.in_scheduler);
}

/* Whether `e` shows that the kernel is done with an exit, even one that it did not report. */
static __always_inline bool ends_exit(struct thread *t, const struct event *e)
{
	if (!may_run_guests)
		return false;
	if (e->type == EVENT_VM_EXIT || e->type == EVENT_END)
		return KEY_KIND(t->at.task_state) == KIND_VMEXIT;
	return (e->type == EVENT_VM_ENTRY || e->type == EVENT_SYSCALL_END) && runs_vcpu(t);
}

/* Book the time that `e` ends. */
static __always_inline void end_state(struct thread *t, const struct event *e)
{
	bool top_level = is_top_level(t, e);

	if (top_level) {
		t->at.softirq_state = 0;
		t->at.in_scheduler = false;
		t->at.state_assumed = false;
	}
	/* It had passed sys_exit already when we attached. */
	if (e->type == EVENT_IRQ && t->at.state_assumed && e->flags & FLAG_FROM_USER)
		t->at.task_state = t->at.base_state;
	if (e->type == EVENT_SWITCH_IN)
		t->at.cpu = e->name;

	if (e->type == EVENT_SWITCH_IN || (e->type == EVENT_END && t->at.off_cpu))
		end_wait(t, e);
	else if (t->at.in_fault && (top_level || e->type == EVENT_FAULT_END))
		end_fault(t, top_level ? FAULT_OTHER : e->name & 3, e->time_ns);
	else if (e->type == EVENT_FLUSH && t->at.switched_in)
		book(t, switch_key(t, SWITCH_MM), e->time_ns, 1, 1);
	else if (!(e->flags & IN_IRQ) || t->at.spanning)
		run_until(t, e->time_ns - e->length_ns);
}

/* Move to the state that `e` begins. */
static __always_inline void begin_state(struct thread *t, const struct event *e)
{
	t->at.switched_in = e->type == EVENT_SWITCH_IN;
	switch (e->type) {
	case EVENT_SYSCALL_BEGIN:
		t->at.task_state = STATE(KIND_SYSCALL, 0, e->name);
		break;
	case EVENT_SYSCALL_END:
		t->at.task_state = t->at.base_state;
		break;
	case EVENT_VM_ENTRY:
		t->at.task_state = STATE(KIND_GUEST, 0, 0);
		break;
	case EVENT_VM_EXIT:
		t->at.task_state = STATE(KIND_VMEXIT, FLAG_UNDECIDED, e->name);
		t->at.exit_ns = e->time_ns;
		t->at.open_exit = 0;
		break;
	case EVENT_FAULT_BEGIN:
		t->at.fault_state = STATE(KIND_FAULT, e->flags & STATE_FLAGS, FAULT_MINOR);
		t->at.in_fault = true;
		break;
	case EVENT_SOFTIRQ_BEGIN:
		t->at.softirq_state = STATE(KIND_SOFTIRQ, 0, e->name);
		break;
	case EVENT_SOFTIRQ_END:
		t->at.softirq_state = 0;
		break;
	case EVENT_IRQ:
		book_irq(t, e);
		break;
	case EVENT_SWITCH_OUT:
		leave_cpu(t, e);
		break;
	case EVENT_SCHEDULE_BEGIN:
	case EVENT_SCHEDULE_END:
		t->at.in_scheduler = e->type == EVENT_SCHEDULE_BEGIN;
		break;
	}
}

/* What `e` counts at its own instant, as a state; 0 if nothing. */
static __always_inline __u32 counted_state(struct thread *t, const struct event *e)
{
	switch (e->type) {
	case EVENT_SYSCALL_BEGIN:
		return STATE(KIND_SYSCALL, 0, e->name);
	case EVENT_SYSCALL_END:
		return KEY_KIND(t->at.task_state) == KIND_USER ? STATE(KIND_DENIED, 0, e->name) : 0;
	case EVENT_VM_ENTRY:
		return STATE(KIND_GUEST, 0, 0);
	case EVENT_SOFTIRQ_BEGIN:
		return STATE(KIND_SOFTIRQ, 0, e->name);
	case EVENT_FLUSH:
		return STATE(KIND_TLB, e->flags & STATE_FLAGS, e->name);
	}
	return 0;
}

static __always_inline bool ends_block(struct thread *t, const struct event *e)
{
	return e->boundary != t->at.boundary || e->time_ns >= t->at.slice_end_ns;
}

static __always_inline void skip_until(struct thread *t, __u64 now_ns)
{
	if (now_ns > t->at.since_ns)
		t->at.since_ns = now_ns;
}

/* Leave out the switches that the freezer caused, with their time. True if `e` was part of one. */
static __always_inline bool skips_pause(struct thread *t, const struct event *e)
{
	if (e->type == EVENT_PAUSE) {
		if (!t->at.in_scheduler && !t->at.resuming)
			run_until(t, e->time_ns);
		t->at.in_scheduler = false;
	} else if (e->type == EVENT_RESUME) {
		t->at.cpu = e->name;
		t->at.resuming = true;
		if (e->value)
			book(t, key_of(t, STATE(KIND_RUNQUEUE, 0, RUNQUEUE_PREEMPTED), e->value),
			     e->time_ns, 0, 0);
	} else if (!t->at.resuming) {
		return false;
	} else if (!is_switch_flush(e)) {
		t->at.resuming = false;
		if (e->type != EVENT_SCHEDULE_END)
			return false;
	}
	skip_until(t, e->time_ns);
	return true;
}

/* Inlined into a hook, which knows the type of its event, little of this is left. */
static __always_inline void step(struct thread *t, const struct event *e, bool new_block)
{
	__u32 counted = counted_state(t, e);
	bool exit_ends = ends_exit(t, e), to_user = e->type == EVENT_SYSCALL_END;

	if (t->at.switched_in && !is_switch_flush(e)) {
		count_one(t, switch_key(t, SWITCH_THREAD));
		t->at.switched_in = false;
	}
	if (may_slice && skips_pause(t, e))
		return;

	/*
	 * Any number of ticks may have passed since the last event. That time goes out in spans of
	 * one state each, which the analysis can divide between the ticks without error.
	 */
	if (new_block)
		send_block(t->at.slot);
	t->at.spanning = new_block;
	if (exit_ends)
		decide_exit(t, to_user);
	end_state(t, e);
	if (exit_ends)
		count_exit(t, to_user, e->time_ns);
	begin_state(t, e);
	if (new_block) {
		t->at.spanning = false;
		t->at.boundary = e->boundary;
		t->at.slice_end_ns = t->at.since_ns + resolution_ns;
		t->block.header.start_ns = t->at.since_ns;
	}

	if (!ARCH_TRACES_FLUSHES && e->type == EVENT_SWITCH_IN && e->flags & TO_NEW_MM) {
		count_one(t, switch_key(t, SWITCH_MM));
		t->at.switched_in = false;
	}
	if (e->type == EVENT_FLUSH)
		add_to_cell(t, key_of(t, counted, running_state(t)), e->value, 1, 0);
	else if (counted)
		add_to_cell(t, key_of(t, counted, 0), 0, 1, 0);
	if (may_run_guests && e->type == EVENT_VM_ENTRY)
		close_exit(t, e->time_ns);
}

__noinline int apply(__u32 slot, __u64 place)
{
	struct thread *t = thread_in(slot);

	if (t && place <= OWN_EVENT)
		step(t, &t->events[place], ends_block(t, &t->events[place]));
	return 0;
}

#endif
