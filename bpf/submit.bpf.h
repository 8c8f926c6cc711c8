/* Getting events to a thread's state machine one at a time and in order, though probes nest. */
#ifndef KERNTAX_SUBMIT_BPF_H
#define KERNTAX_SUBMIT_BPF_H

#include "shortcuts.bpf.h"

__noinline int apply_oldest_deferred(__u32 slot)
{
	struct thread *t = thread_in(slot);
	__u32 place;

	if (!t)
		return 0;
	place = t->at.deferred_tail % DEFERRED_EVENTS;
	apply(slot, place);
	ONCE(t->at.place_taken[place]) = false;
	ONCE(t->at.deferred_tail)++;
	return 0;
}

static __always_inline bool has_deferred(struct thread *t)
{
	return ONCE(t->at.deferred_head) != t->at.deferred_tail;
}

/*
 * The next place in the queue, or -1. Probes that nest here run to their end before we go on, so
 * ours is the first place from the old head that none of them has taken.
 */
__noinline int take_place(__u32 slot)
{
	struct thread *t = thread_in(slot);
	__u32 head;

	if (!t)
		return -1;
	head = ONCE(t->at.deferred_head);
	/* A few places stay free for probes that nest between this check and the next line. */
	if (ONCE(t->at.deferred_head) - ONCE(t->at.deferred_tail) >= DEFERRED_EVENTS - 4)
		return -1;
	__sync_fetch_and_add(&t->at.deferred_head, 1);
	for (__u32 i = 0; i < DEFERRED_EVENTS; i++) {
		__u32 place = (head + i) % DEFERRED_EVENTS;

		if (!ONCE(t->at.place_taken[place])) {
			ONCE(t->at.place_taken[place]) = true;
			return place;
		}
	}
	return -1;
}

/*
 * An interrupt's probe can land in the middle of a syscall's, and where probes are preemptible
 * so can a switch. The inner probe leaves the totals alone and queues its event for the next one.
 */
static __always_inline void defer(struct thread *t, const struct event *e)
{
	__u64 place = (__u32)take_place(t->at.slot);

	barrier_var(place);
	if (place >= DEFERRED_EVENTS) {
		count_loss(LOSS_DEFERRED, 1);
		return;
	}
	t->events[place] = *e;
	/* It interrupted a probe, so the CPU was in the kernel. */
	t->events[place].flags &= ~FLAG_FROM_USER;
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

__noinline int apply_all(__u32 slot)
{
	struct thread *t = thread_in(slot);

	if (!t)
		return 0;
	for (int i = 0; i < 2 * DEFERRED_EVENTS && has_deferred(t); i++)
		apply_oldest_deferred(slot);
	return apply(slot, OWN_EVENT);
}

static __always_inline void apply_in_order(struct thread *t, const struct event *e)
{
	t->events[OWN_EVENT] = *e;
	apply_all(t->at.slot);
}

static __always_inline void deliver(struct thread *t, const struct event *stamped, bool claimed)
{
	struct event own = *stamped, *e = &own;

	own.time_ns = own_time(t, own.time_ns);
	/* The compiler keeps BPF code in the order of its source, so the usual case comes first. */
	if (claimed) {
		if (!has_deferred(t) && !ends_block(t, e)) {
			if (take_shortcut(t, e)) {
				release(t);
				return;
			}
			step(t, e, false);
		} else {
			apply_in_order(t, e);
		}
		release(t);
	} else {
		defer(t, e);
	}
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
