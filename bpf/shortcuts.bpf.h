/*
 * What step() does for the commonest events, in a straight line.
 *
 * A shortcut is for a thread in the usual situation for its event, whose cells exist. Otherwise it
 * changes nothing and returns false. tests/programs/shortcuts.c holds each against step().
 */
#ifndef KERNTAX_SHORTCUTS_BPF_H
#define KERNTAX_SHORTCUTS_BPF_H

#include "states.bpf.h"

#define MARKS(...) ((struct position){ __VA_ARGS__ }.marks)
#define SCHEDULING MARKS(.in_scheduler = true)
#define SWITCHED_IN MARKS(.in_scheduler = true, .switched_in = true)
#define FAULTING MARKS(.in_fault = true)

static __always_inline bool is_usual(struct thread *t, const struct event *e, __u8 marks)
{
	return t->at.marks == marks && !(t->at.softirq_state | t->at.other_probes) &&
	       e->time_ns >= t->at.since_ns && !e->length_ns;
}

static __always_inline struct cell *cell_of(struct thread *t, __u32 state, __u32 other)
{
	return hinted_cell(t, key_of(t, state, other));
}

static __always_inline struct cell *switch_cell(struct thread *t, enum switch_name name)
{
	return cell_of(t, STATE(KIND_SWITCH, 0, name), t->at.task_state);
}

static __always_inline void spend(struct thread *t, struct cell *cell, __u64 until_ns, __u32 count,
				  __u32 probes)
{
	increase(cell, until_ns - t->at.since_ns, count, probes);
	t->at.since_ns = until_ns;
}

/* End the time in `cell`, if there is one, and go on with these `marks`. */
static __always_inline bool pass_from(struct thread *t, struct cell *cell, const struct event *e,
				      __u32 count, __u8 marks)
{
	if (!cell)
		return false;
	spend(t, cell, e->time_ns, count, 1);
	t->at.marks = marks;
	return true;
}

static __always_inline bool leave_task_state(struct thread *t, const struct event *e, __u8 marks)
{
	return is_usual(t, e, 0) && !t->at.open_exit &&
	       pass_from(t, cell_of(t, t->at.task_state, 0), e, 0, marks);
}

static __always_inline bool begin_syscall(struct thread *t, const struct event *e)
{
	__u32 state = STATE(KIND_SYSCALL, 0, e->name);
	struct cell *call = cell_of(t, state, 0);

	if (!call || !leave_task_state(t, e, 0))
		return false;
	call->count++;
	t->at.task_state = state;
	return true;
}

static __always_inline bool end_syscall(struct thread *t, const struct event *e)
{
	if (t->at.task_state >> 16 != KIND_SYSCALL || !leave_task_state(t, e, 0))
		return false;
	t->at.task_state = t->at.base_state;
	return true;
}

static __always_inline bool begin_fault(struct thread *t, const struct event *e)
{
	if (!leave_task_state(t, e, FAULTING))
		return false;
	t->at.fault_state = STATE(KIND_FAULT, e->flags & STATE_FLAGS, FAULT_MINOR);
	return true;
}

static __always_inline bool end_minor_fault(struct thread *t, const struct event *e)
{
	return e->name == FAULT_MINOR && is_usual(t, e, FAULTING) && !t->at.fault_probes &&
	       KEY_NAME(t->at.fault_state) == FAULT_MINOR &&
	       pass_from(t, cell_of(t, t->at.fault_state, 0), e, 1, 0);
}

static __always_inline bool end_schedule(struct thread *t, const struct event *e, __u8 marks)
{
	return is_usual(t, e, SCHEDULING) &&
	       pass_from(t, switch_cell(t, SWITCH_SCHEDULE), e, 0, marks);
}

static __always_inline bool switch_out(struct thread *t, const struct event *e)
{
	if (e->flags & TO_UNTRACED || !end_schedule(t, e, SCHEDULING))
		return false;
	t->at.off_cpu = true;
	t->at.asleep = e->flags & TO_SLEEP;
	t->at.displaced_by = e->value;
	return true;
}

/* From a sleep in a syscall, on the CPU that it left. */
static __always_inline bool wake_up(struct thread *t, const struct event *e)
{
	__u64 woken_ns = t->at.woken_ns;
	struct cell *blocked, *queued;

	if (t->at.marks != SCHEDULING || !t->at.asleep || t->at.cpu != e->name ||
	    t->at.task_state >> 16 != KIND_SYSCALL || KEY_KIND(t->at.base_state) == KIND_IDLE ||
	    woken_ns < t->at.since_ns || woken_ns >= e->time_ns || e->flags & TO_NEW_MM)
		return false;
	blocked = cell_of(t, STATE(KIND_BLOCKED, 0, KEY_NAME(t->at.task_state)), t->at.waker);
	if (!blocked)
		return false;
	queued = cell_of(t, STATE(KIND_RUNQUEUE, 0, RUNQUEUE_WOKEN), e->value);
	if (!queued)
		return false;
	spend(t, blocked, woken_ns, 1, 0);
	spend(t, queued, e->time_ns, 1, 0);
	t->at.woken_ns = 0;
	t->at.off_cpu = false;
	t->at.marks = SWITCHED_IN;
	return true;
}

static __always_inline bool switch_mm(struct thread *t, const struct event *e)
{
	struct cell *flush;

	if (e->name != TLB_REASON_SWITCH || !is_usual(t, e, SWITCHED_IN))
		return false;
	flush = cell_of(t, STATE(KIND_TLB, e->flags & STATE_FLAGS, TLB_REASON_SWITCH),
			STATE(KIND_SWITCH, 0, SWITCH_SCHEDULE));
	if (!flush || !pass_from(t, switch_cell(t, SWITCH_MM), e, 1, SCHEDULING))
		return false;
	increase(flush, e->value, 1, 0);
	return true;
}

/* `e` does not end the block. Inlined into a hook, only one case is left. */
static __always_inline bool take_shortcut(struct thread *t, const struct event *e)
{
	switch (e->type) {
	case EVENT_SYSCALL_BEGIN:
		return begin_syscall(t, e);
	case EVENT_SYSCALL_END:
		return end_syscall(t, e);
	case EVENT_FAULT_BEGIN:
		return begin_fault(t, e);
	case EVENT_FAULT_END:
		return end_minor_fault(t, e);
	case EVENT_SCHEDULE_BEGIN:
		return leave_task_state(t, e, SCHEDULING);
	case EVENT_SWITCH_OUT:
		return switch_out(t, e);
	case EVENT_SWITCH_IN:
		return wake_up(t, e);
	case EVENT_FLUSH:
		return switch_mm(t, e);
	case EVENT_SCHEDULE_END:
		return end_schedule(t, e, 0);
	}
	return false;
}

#endif
