/*
 * The part of the state machine that follows a vCPU thread in and out of its guest.
 *
 * Within KVM_RUN its `task_state` is `guest` or `vmexit`. An exit is counted when the kernel is
 * done with it, since only then is it known whether it goes on to user space. There it stays in
 * `open_exit`, and user time is booked with that as its `other`: the next entry makes it the time
 * of the exit's handler, and without one it is ordinary user code.
 */
#ifndef KERNTAX_EXITS_BPF_H
#define KERNTAX_EXITS_BPF_H

#include "cells.bpf.h"

static __always_inline bool runs_vcpu(struct thread *t)
{
	return may_run_guests && KIND_IS(KEY_KIND(t->at.task_state), VCPU);
}

/* Within this block. What an earlier one has under `from` stays there. */
static __always_inline void move_time(struct thread *t, __u64 from, __u64 to)
{
	struct cell *source, *target;

	if (!hinted_cell(t, from))
		return;
	/* Making a cell may end the block, or take the other's hint. */
	add_to_cell(t, to, 0, 0, 0);
	target = hinted_cell(t, to);
	source = target ? hinted_cell(t, from) : NULL;
	if (!source)
		return;
	increase(target, source->amount, 0, source->probes);
	source->amount = 0;
	source->probes = 0;
}

/* Before its last stretch is booked: the kernel is done with the exit. */
static __always_inline void decide_exit(struct thread *t, bool to_user)
{
	__u32 open = t->at.task_state;

	if (KEY_KIND(open) != KIND_VMEXIT)
		return;
	t->at.task_state = STATE(KIND_VMEXIT, to_user ? FLAG_TO_USER : 0, KEY_NAME(open));
	move_time(t, key_of(t, open, 0), key_of(t, t->at.task_state, 0));
}

/* And after it. */
static __always_inline void count_exit(struct thread *t, bool to_user, __u64 now_ns)
{
	__u32 state = t->at.task_state;

	/* No tracepoint says that VMLAUNCH failed, nor on older AMD hosts that a fast path ran. */
	if (KEY_KIND(state) == KIND_GUEST) {
		state = STATE(KIND_VMEXIT, to_user ? FLAG_TO_USER : 0, EXIT_UNREPORTED);
		t->at.exit_ns = now_ns;
	}
	count_one(t, key_of(t, state, 0));
	t->at.open_exit = state;
}

static __always_inline void close_exit(struct thread *t, __u64 now_ns)
{
	if (!t->at.open_exit)
		return;
	/* The reader moves what earlier blocks have of the handler's time. */
	if (KEY_FLAGS(t->at.open_exit) & FLAG_TO_USER)
		move_time(t, key_of(t, t->at.base_state, t->at.open_exit),
			  key_of(t, t->at.open_exit, EXIT_HANDLER));
	if (now_ns > t->at.exit_ns)
		add_to_cell(t, key_of(t, t->at.open_exit, EXIT_TO_ENTRY), now_ns - t->at.exit_ns, 0,
			    0);
	t->at.open_exit = 0;
}

#endif
