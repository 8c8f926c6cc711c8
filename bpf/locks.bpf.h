/*
 * How often and how long the workload's threads wait for each kernel lock. This goes with the
 * sample pass, because the ledger's probes run under rq_lock and mmap_lock and lengthen the waits.
 */
#ifndef KERNTAX_LOCKS_BPF_H
#define KERNTAX_LOCKS_BPF_H

#include "freezer.bpf.h"
#include "system.bpf.h"

#define CALLER_SEARCH_FRAMES 12 /* those of this probe, the lock's own code and its caller */
#define REMEMBERED_CALLERS 256
/*
 * Finding a caller takes longer than most spins do. So a shorter wait than this is put down to
 * the caller of an earlier short wait for the same lock, which is found anew once in so many.
 */
#define LONG_LOCK_WAIT_NS 20000
#define WAITS_FOR_EACH_SEARCH 16
/* An rwlock queues on a spinlock within it, and PREEMPT_RT's on an rt-mutex. That is one wait. */
#define INNER_LOCK_BYTES 8

struct mm_struct___locks {
	struct rw_semaphore {
	} mmap_lock;
} relocated;

struct sighand_struct {
	struct spinlock {
	} siglock;
} relocated;

struct rq {
	struct raw_spinlock {
	} __lock;
} relocated;

struct cfs_rq {
	struct rq *rq;
} relocated;

struct sched_entity {
	struct cfs_rq *cfs_rq;
} relocated;

struct task_struct___locks {
	struct sighand_struct *sighand;
	struct sched_entity se;
} relocated;

/* The sections that hold the code of sleeping and of spinning locks. */
struct address_range sleeping_code, spinning_code;
/* From here on, a lock's address has a symbol. */
__u64 first_named_lock = ~0ULL;

struct totals lock_totals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_CPUS);
	__type(key, __u64);
	__type(value, bool);
} run_queue_locks SEC(".maps");

struct remembered_caller {
	__u64 lock;
	__u64 caller;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, REMEMBERED_CALLERS);
	__type(key, __u32);
	__type(value, struct remembered_caller);
} lock_callers SEC(".maps");

/* Run by the recorder on each CPU. `runqueues` itself has a symbol only with KALLSYMS_ALL. */
SEC("raw_tp")
int note_run_queue(void *ctx)
{
	struct task_struct___locks *task = (void *)bpf_get_current_task();
	bool present = true;
	__u64 lock;

	if (!bpf_core_field_exists(struct sched_entity, cfs_rq) ||
	    !bpf_core_field_exists(struct cfs_rq, rq) || !bpf_core_field_exists(struct rq, __lock))
		return 0;
	lock = (__u64)BPF_CORE_READ(task, se.cfs_rq, rq) + bpf_core_field_offset(struct rq, __lock);
	return bpf_map_update_elem(&run_queue_locks, &lock, &present, BPF_ANY) != 0;
}

static __always_inline enum known_lock known_as(__u64 lock)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct task_struct___locks *same = (void *)task;

	if (lock == (__u64)BPF_CORE_READ(task, mm) +
			    bpf_core_field_offset(struct mm_struct___locks, mmap_lock))
		return KNOWN_MMAP;
	if (lock == (__u64)BPF_CORE_READ(same, sighand) +
			    bpf_core_field_offset(struct sighand_struct, siglock))
		return KNOWN_SIGNALS;
	return bpf_map_lookup_elem(&run_queue_locks, &lock) ? KNOWN_RUN_QUEUE : KNOWN_NONE;
}

static __always_inline bool lies_in(const struct address_range *range, __u64 address)
{
	return address - range->start < range->end - range->start;
}

/* The first frame after those of the lock's own code, as in perf. */
static __always_inline __u64 find_caller(void *ctx)
{
	__u64 frames[CALLER_SEARCH_FRAMES];
	bool reached_lock = false;

	BLANK(frames);
	bpf_get_stack(ctx, frames, sizeof(frames), 0);
#pragma unroll
	for (int i = 0; i < CALLER_SEARCH_FRAMES; i++) {
		if (lies_in(&sleeping_code, frames[i]) || lies_in(&spinning_code, frames[i]))
			reached_lock = true;
		else if (reached_lock)
			return frames[i];
	}
	return 0;
}

static __always_inline __u64 caller_of(void *ctx, __u64 lock, __u64 waited_ns)
{
	__u32 place = (lock * GOLDEN_FACTOR >> 32) % REMEMBERED_CALLERS;
	struct remembered_caller *last = bpf_map_lookup_elem(&lock_callers, &place);
	bool is_short = last && waited_ns < LONG_LOCK_WAIT_NS;
	__u64 caller;

	if (is_short && last->lock == lock && bpf_get_prandom_u32() % WAITS_FOR_EACH_SEARCH)
		return last->caller;
	caller = find_caller(ctx);
	if (is_short)
		*last = (struct remembered_caller){ lock, caller };
	return caller;
}

/* NULL within one of our own probes, whose maps have locks too. */
static __always_inline struct thread *enter_lock_probe(void)
{
	struct thread *t = traced(current_task());

	if (!t || ONCE(t->at.busy) || hide_locks(t, true))
		return NULL;
	barrier();
	tell_ledger_of_probe(t);
	return t;
}

static __always_inline int leave_lock_probe(struct thread *t)
{
	barrier();
	hide_locks(t, false);
	return 0;
}

SEC("raw_tp/contention_begin")
int on_lock_wait(__u64 *args)
{
	struct task_struct *task = current_task();
	struct thread *t = system_on ? enter_lock_probe() : NULL;
	__u64 lock = args[0];
	__u32 flags = args[1];
	struct lock_wait *wait;

	if (!t)
		return 0;
	/* A mutex begins again whenever it goes from spinning to sleeping, or back. */
	if (flags & LOCK_MUTEX)
		flags = LOCK_MUTEX;
	wait = flags & LOCK_SPIN ? &t->at.spinning : &t->at.sleeping;
	if (lock == wait->lock ? flags == LOCK_MUTEX : lock - wait->lock <= INNER_LOCK_BYTES)
		return leave_lock_probe(t);
	/* Threads that are frozen together crowd siglock, css_set_lock and rq_lock. */
	if (flags & LOCK_SPIN && is_freezers(task))
		return leave_lock_probe(t);
	*wait = (struct lock_wait){ lock, own_time(t, bpf_ktime_get_ns()), flags };
	return leave_lock_probe(t);
}

SEC("raw_tp/contention_end")
int on_lock_taken(__u64 *args)
{
	struct thread *t = enter_lock_probe();
	struct total_key key = {};
	__u64 lock = args[0], waited_ns;
	struct lock_wait *wait;

	if (!t)
		return 0;
	wait = t->at.spinning.lock == lock ? &t->at.spinning : &t->at.sleeping;
	if (wait->lock != lock)
		return leave_lock_probe(t);
	wait->lock = 0;
	waited_ns = own_time(t, bpf_ktime_get_ns()) - wait->since_ns;
	/* A side's clock is set back as it is thawed. */
	if ((__s64)waited_ns < 0)
		waited_ns = 0;
	key.side = SIDE_OF(t->record.role);
	key.lock_flags = wait->flags;
	if (lock >= first_named_lock)
		key.lock = lock;
	else
		key.known_lock = known_as(lock);
	if (!key.lock && !key.known_lock)
		key.function = caller_of(args, lock, waited_ns);
	/* A wait that the freezer interrupted begins again after the thaw, and counts then. */
	add_to_total(&lock_totals, &key, !((int)args[1] && must_freeze(current_task())), waited_ns);
	return leave_lock_probe(t);
}

#endif
