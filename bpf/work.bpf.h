/*
 * The CPU time that kworkers spend on the workload's work items. It goes with the ledger, which
 * knows when a CPU is in an interrupt, and sees a kworker sleep or be preempted.
 *
 * An item is the workload's if one of its threads queued it or set its timer, or if one of its
 * items did. An interrupt or softirq that lands on a thread acts for nobody. Queueing an item that
 * is pending does nothing and has no tracepoint, so the item stays with whoever came first.
 */
#ifndef KERNTAX_WORK_BPF_H
#define KERNTAX_WORK_BPF_H

#include "ledger.bpf.h"
#include "system.bpf.h"

#define PF_WQ_WORKER 0x20
#define TIMER_IRQSAFE 0x200000 /* the timer of delayed work always is */
#define TIMER_SOFTIRQ 1
#define WORK_PENDING 1
#define NOT_OURS (-1)

struct work_struct {
	struct {
		long counter;
	} data;
	void *func;
} relocated;

struct timer_list {
	__u32 flags;
} relocated;

struct delayed_work {
	struct work_struct work;
	struct timer_list timer;
} relocated;

struct queued_work {
	__u64 function;
	__u32 times; /* it was queued for the workload, and has not started since */
	__u16 side;
	bool timer_set;
};

/* Queued for the workload and not finished, as far as we know: cancelling has no tracepoint. */
__s64 work_unfinished;

struct totals work_totals SEC(".maps");

/* By the item's address. Nothing tells us when one is freed, so each queueing decides anew. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 32768);
	__type(key, __u64);
	__type(value, struct queued_work);
} queued SEC(".maps");

/* By the kworker's address. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct running_work);
} begun SEC(".maps");

static __always_inline __u64 function_of(__u64 work)
{
	return (__u64)BPF_CORE_READ((struct work_struct *)work, func);
}

/* The side that the running code acts for. */
static __always_inline int acting_side(struct cpu_state *cpu)
{
	struct thread *t = thread_in(cpu->slot);

	if (cpu->irq || running_softirq(cpu))
		return NOT_OURS;
	if (t)
		return system_on ? (int)SIDE_OF(t->record.role) : NOT_OURS;
	return cpu->worker == bpf_get_current_task() ? cpu->work.side : NOT_OURS;
}

static __always_inline void note_work_probe(struct cpu_state *cpu)
{
	struct thread *t = thread_in(cpu->slot);

	if (t)
		tell_ledger_of_probe(t);
}

/* Callers hold the item's PENDING bit, so no two CPUs do this for one item at once. */
static __always_inline struct queued_work *claim_work(__u64 work, struct queued_work *known,
						      int side)
{
	struct queued_work fresh = { .function = function_of(work), .side = side };

	if (known && known->function == fresh.function && known->side == side)
		return known;
	if (bpf_map_update_elem(&queued, &work, &fresh, BPF_ANY))
		count_loss(LOSS_TOTALS, 1);
	return bpf_map_lookup_elem(&queued, &work);
}

SEC("tp_btf/timer_start")
int on_work_delayed(__u64 *args)
{
	struct timer_list *timer = (struct timer_list *)args[0];
	struct queued_work *known;
	struct cpu_state *cpu;
	__u64 work = 0;
	int side;

	if (!(timer->flags & TIMER_IRQSAFE))
		return 0;
	cpu = only_value(&cpus);
	if (!cpu)
		return 0;
	note_work_probe(cpu);
	/* For another timer this is no item's address, and nothing will be queued there. */
	bpf_probe_read_kernel(&work, sizeof(work), &timer);
	work -= bpf_core_field_offset(struct delayed_work, timer);
	known = bpf_map_lookup_elem(&queued, &work);
	side = acting_side(cpu);
	/* An item that sets its own timer is periodic, and would go on without the workload. */
	if (side != NOT_OURS && !(cpu->worker && cpu->work.item == work)) {
		known = claim_work(work, known, side);
		if (known)
			known->timer_set = true;
	} else if (known) {
		known->timer_set = false;
	}
	return 0;
}

SEC("raw_tp/workqueue_queue_work")
int on_work_queued(__u64 *args)
{
	struct cpu_state *cpu = only_value(&cpus);
	struct queued_work *known;
	__u64 work = args[2];
	int side;

	if (!cpu)
		return 0;
	note_work_probe(cpu);
	known = bpf_map_lookup_elem(&queued, &work);
	side = acting_side(cpu);
	if (known && known->timer_set && !cpu->irq &&
	    running_softirq(cpu) == ACTOR_SOFTIRQ + TIMER_SOFTIRQ &&
	    known->function == function_of(work))
		side = known->side;
	if (side != NOT_OURS)
		known = claim_work(work, known, side);
	if (!known)
		return 0;
	known->timer_set = false;
	if (side == NOT_OURS) {
		known->times = 0;
	} else {
		__sync_fetch_and_add(&known->times, 1);
		__sync_fetch_and_add(&work_unfinished, 1);
	}
	return 0;
}

/* The kernel clears PENDING ahead of this tracepoint, so the item may be queued again already. */
static __always_inline bool take_turn(__u64 work, struct queued_work *known)
{
	__u32 times = ONCE(known->times);

	if (!times)
		return false;
	/* If it is not, any other times were cancelled. */
	if (BPF_CORE_READ((struct work_struct *)work, data.counter) & WORK_PENDING)
		times = 1;
	/* Somebody else may have queued it meanwhile. */
	__sync_fetch_and_add(&known->times, -times);
	if ((int)ONCE(known->times) < 0)
		known->times = 0;
	__sync_fetch_and_add(&work_unfinished, 1 - (__s64)times);
	return true;
}

static __always_inline void resume_work(struct cpu_state *cpu, __u64 worker,
					const struct running_work *work, __u64 now_ns)
{
	cpu->work = *work;
	cpu->work_since_ns = now_ns;
	barrier();
	cpu->worker = worker;
}

static __always_inline void pause_work(struct cpu_state *cpu, __u64 worker, __u64 now_ns)
{
	struct total_key key = { .function = cpu->work.function, .side = cpu->work.side };
	__u64 since_ns = cpu->work_since_ns;
	/* Otherwise the kernel did not report the switch that took it away. */
	bool has_run = cpu->worker == worker;

	cpu->worker = 0;
	if (has_run && now_ns > since_ns)
		add_to_total(&work_totals, &key, 0, now_ns - since_ns);
}

SEC("raw_tp/workqueue_execute_start")
int on_work_start(__u64 *args)
{
	__u64 item = args[0], worker = bpf_get_current_task();
	struct queued_work *known = bpf_map_lookup_elem(&queued, &item);
	struct cpu_state *cpu = only_value(&cpus);
	struct running_work work = { .item = item };
	struct total_key key = {};

	if (!cpu || !known || !take_turn(item, known))
		return 0;
	key.function = work.function = known->function;
	key.side = work.side = known->side;
	/* A BH item runs in a softirq and not in a kworker. A traced kworker is in the ledger. */
	if (running_softirq(cpu) || cpu->slot) {
		__sync_fetch_and_add(&work_unfinished, -1);
		return 0;
	}
	add_to_total(&work_totals, &key, 1, 0);
	if (bpf_map_update_elem(&begun, &worker, &work, BPF_ANY))
		count_loss(LOSS_TOTALS, 1);
	else
		resume_work(cpu, worker, &work, bpf_ktime_get_ns());
	return 0;
}

/* The item may have been freed by now, so only its address is of use. */
SEC("raw_tp/workqueue_execute_end")
int on_work_end(__u64 *args)
{
	__u64 now_ns = bpf_ktime_get_ns(), worker = bpf_get_current_task();
	struct running_work *work = bpf_map_lookup_elem(&begun, &worker);
	struct cpu_state *cpu = only_value(&cpus);

	if (!cpu || !work || work->item != args[0] || running_softirq(cpu))
		return 0;
	bpf_map_delete_elem(&begun, &worker);
	pause_work(cpu, worker, now_ns);
	__sync_fetch_and_add(&work_unfinished, -1);
	return 0;
}

/* `previous` is NULL if the kernel did not report the switch. */
static __always_inline void switch_work(struct cpu_state *cpu, struct task_struct *previous,
					struct task_struct *next, __u64 now_ns)
{
	__u64 worker = (__u64)next;
	struct running_work *work;

	if (cpu->worker)
		pause_work(cpu, (__u64)previous, now_ns);
	if (!(FIELD(next->flags) & PF_WQ_WORKER))
		return;
	work = bpf_map_lookup_elem(&begun, &worker);
	if (work)
		resume_work(cpu, worker, work, now_ns);
}

#endif
