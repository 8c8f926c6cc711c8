/* Getting events to a thread's state machine one at a time and in order, though probes nest. */
#ifndef KERNTAX_SUBMIT_BPF_H
#define KERNTAX_SUBMIT_BPF_H

#include "states.bpf.h"

__noinline int apply_oldest_deferred(struct thread *t)
{
	if (!t)
		return 0;
	apply(t, &t->deferred[t->at.deferred_tail % DEFERRED_EVENTS]);
	ONCE(t->at.deferred_tail)++;
	return 0;
}

static __always_inline bool has_deferred(struct thread *t)
{
	return ONCE(t->at.deferred_head) != t->at.deferred_tail;
}

/*
 * An interrupt's probe can land in the middle of a syscall's, and where probes are preemptible
 * so can a switch. The inner probe leaves the totals alone and queues its event for the next one.
 */
__noinline int defer(struct thread *t, const struct event *e)
{
	struct event *place;

	if (!t || !e)
		return 0;
	/* A few places stay free for probes that nest between this check and the next line. */
	if (ONCE(t->at.deferred_head) - ONCE(t->at.deferred_tail) >= DEFERRED_EVENTS - 4) {
		count_loss(LOSS_DEFERRED, 1);
		return 0;
	}
	place = &t->deferred[__sync_fetch_and_add(&t->at.deferred_head, 1) % DEFERRED_EVENTS];
	*place = *e;
	place->flags &= ~FLAG_FROM_USER; /* it interrupted a probe, so the CPU was in the kernel */
	return 0;
}

static __always_inline void stamp(struct event *e)
{
	e->boundary = ONCE(boundary);
	e->time_ns = bpf_ktime_get_ns();
}

/* Take the thread's totals for this probe. False if an outer probe has them. */
static __always_inline bool claim(struct thread *t)
{
	if (ONCE(t->at.busy))
		return false;
	ONCE(t->at.busy) = true;
	barrier();
	return true;
}

static __always_inline void release(struct thread *t)
{
	barrier();
	ONCE(t->at.busy) = false;
}

__noinline int apply_in_order(struct thread *t, const struct event *e)
{
	if (!t)
		return 0;
	for (int i = 0; i < 2 * DEFERRED_EVENTS && has_deferred(t); i++)
		apply_oldest_deferred(t);
	return apply(t, e);
}

/* Calls get a copy of the event, so that the compiler keeps what it knows about the original. */
static __always_inline void deliver(struct thread *t, const struct event *stamped, bool claimed)
{
	struct event own = *stamped, *e = &own;

	own.time_ns = own_time(t, own.time_ns);
	if (claimed && !has_deferred(t) && !ends_block(t, e)) {
		step(t, e, false);
	} else {
		struct event copy = *e;

		if (claimed)
			apply_in_order(t, &copy);
		else
			defer(t, &copy);
	}
	if (claimed)
		release(t);
}

/* For a thread that no hook can see, by the slow way. */
static __always_inline void apply_own(struct thread *t, struct event *e)
{
	e->time_ns = own_time(t, e->time_ns);
	apply_in_order(t, e);
}

/* For events that were stamped with interrupts masked, so that none can have come in between. */
static __always_inline void submit_stamped(struct thread *t, const struct event *e)
{
	deliver(t, e, claim(t));
}

static __always_inline void submit(struct thread *t, struct event *e)
{
	bool claimed = claim(t);

	stamp(e);
	deliver(t, e, claimed);
}

#endif
