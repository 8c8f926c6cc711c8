/* The passes that take stacks: sample, tax and offcpu. */
#ifndef KERNTAX_STACKS_BPF_H
#define KERNTAX_STACKS_BPF_H

#include "ledger.bpf.h"
#include "user_stacks.bpf.h"

/* Shorter waits are sent with a chance in proportion to their length, and at this weight. */
#define SHORT_WAIT_NS 100000

/* The tax pass takes one transition in this many, at random. */
__u32 tax_period = 16;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sample_record);
} timer_sample SEC(".maps");

/* When the kernel stopped this CPU's sampling timer for firing too often; 0 while it runs. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} throttled_at SEC(".maps");

/* The next tick starts it again, and no kernel has fewer than 100 a second. */
#define LONGEST_THROTTLE_NS 10000000
#define THROTTLED (~0ULL) /* the kernel's MAX_INTERRUPTS */
/* PERF_TYPE_HARDWARE. The timer has no fixed type: perf_swevent_init() may overwrite it. */
#define CYCLES_EVENT_TYPE 0

struct perf_event___sampler {
	struct {
		__u32 type;
	} __attribute__((preserve_access_index)) attr;
	struct {
		__u64 interrupts;
	} __attribute__((preserve_access_index)) hw;
} __attribute__((preserve_access_index));

struct bpf_perf_event_data_kern___sampler {
	struct perf_event___sampler *event;
} __attribute__((preserve_access_index));

/* A stack may not tell: many handlers end in a tail call, which leaves no frame of theirs. */
static __always_inline __u32 syscall_in_progress(struct task_struct *task)
{
	struct pt_regs *regs = saved_registers(task);
	long number = arch_syscall_number(regs);

	if (number < 0 || FIELD(task->flags) & (PF_KTHREAD | PF_IO_WORKER))
		return 0;
	/* KVM keeps this set until it has taken the interrupt that made the guest exit. */
	if (FIELD(task->flags) & PF_VCPU)
		return STATE(KIND_GUEST, 0, 0);
	return STATE(KIND_SYSCALL, 0, syscall_name(regs, number));
}

static __always_inline void take_stack(void *ctx, struct thread *t, struct sample_record *sample,
				       bool with_kernel, __u64 kernel_sp, bool parks)
{
	struct task_struct *task = current_task();
	long bytes = 0;
	__u64 depth;

	sample->type = RECORD_SAMPLE;
	sample->state = 0;
	sample->syscall = with_kernel ? syscall_in_progress(task) : 0;
	sample->flags = 0;
	sample->time_ns = bpf_ktime_get_ns();
	sample->pid = t->record.pid;
	sample->own_tid = t->record.own_tid;
	sample->slot = slot_of(task);
	sample->parked_pieces = 0;
	sample->role = t->record.role;
	sample->cpu = bpf_get_smp_processor_id();
	BPF_CORE_READ_INTO(&sample->process, task, group_leader, comm);

	if (with_kernel)
		bytes = bpf_get_stack(ctx, sample->addresses, KERNEL_FRAMES * sizeof(__u64), 0);
	depth = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
	/* The kernel cannot unwind a thunk, but its caller is in one of the stack's top words. */
	if (depth == 1 && kernel_sp &&
	    !bpf_probe_read_kernel(&sample->addresses[1], 2 * sizeof(__u64), (void *)kernel_sp)) {
		sample->flags = SAMPLE_STACK_WORDS;
		depth = 3;
	}
	barrier_var(depth);
	if (depth > KERNEL_FRAMES)
		depth = KERNEL_FRAMES;
	sample->kernel_frames = depth;
	bytes = bpf_get_stack(ctx, &sample->addresses[depth], USER_FRAMES * sizeof(__u64),
			      BPF_F_USER_STACK);
	sample->user_frames = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
	if (sample->user_frames)
		copy_user_stack(sample, parks);
}

/*
 * Transitions and waits can come faster than the recorder unwinds them. While it is behind, one in
 * this many is taken, with that much more weight, which leaves every sum as it would have been.
 */
static __always_inline __u32 thinning(void)
{
	__u64 sixteenths = parts_filled(own_ring(), 16);

	return sixteenths > 5 ? 1 << (sixteenths - 5) : 1;
}

/* So can the samples of many CPUs. This reaches its most before a ring refuses copies of stacks. */
static __always_inline __u32 sample_thinning(void)
{
	__u64 parts = rings_shared ? parts_filled(own_ring(), 32) : 0;

	return parts > 22 ? 64 : parts > 16 ? 1 << (parts - 16) : 1;
}

static __always_inline void send_stack(struct sample_record *sample, __u64 weight)
{
	__u64 depth = sample->kernel_frames + sample->user_frames;

	sample->weight = weight;
	send_or_count(sample, offsetof(struct sample_record, addresses) + depth * sizeof(__u64));
}

static __always_inline void send_with_surroundings(struct bpf_perf_event_data *ctx,
						   struct sample_record *sample, __u64 weight)
{
	__u64 depth = sample->kernel_frames + sample->user_frames;
	void *code = (void *)arch_sample_address(ctx) - CODE_BEFORE;
	void *stack = (void *)arch_sample_stack_pointer(ctx) - STACK_BELOW * sizeof(__u64);
	struct surroundings *around;

	barrier_var(depth);
	if (depth > KERNEL_FRAMES + USER_FRAMES)
		return;
	around = (void *)&sample->addresses[depth];
	around->pointed_at = arch_sample_pointed_at(ctx);
	if (sample->flags & SAMPLE_KERNEL) {
		bpf_probe_read_kernel(around->code, sizeof(around->code), code);
		__builtin_memset(around->stack, 0, sizeof(around->stack));
		__builtin_memset(around->code_returned_to, 0, sizeof(around->code_returned_to));
	} else {
		bpf_probe_read_user(around->code, sizeof(around->code), code);
		bpf_probe_read_user(around->stack, sizeof(around->stack), stack);
		read_code_at(around->code_returned_to, around->stack[STACK_BELOW - 1]);
	}
	sample->weight = weight;
	send_or_count(sample, offsetof(struct sample_record, addresses) + depth * sizeof(__u64) +
				      sizeof(*around));
}

/*
 * A timer's sample also stands for the time in which the timer was throttled before it. Cycles
 * need no such care, because they are scaled to the run's CPU time. Call it for every sample.
 */
static __always_inline __u64 weight_of(struct bpf_perf_event_data *ctx)
{
	struct bpf_perf_event_data_kern___sampler *inner = (void *)ctx;
	struct perf_event___sampler *event = BPF_CORE_READ(inner, event);
	__u64 *since_ns = only_value(&throttled_at);
	__u64 weight = ctx->sample_period, time_ns = bpf_ktime_get_ns();

	if (!since_ns || BPF_CORE_READ(event, attr.type) == CYCLES_EVENT_TYPE)
		return weight;
	/* Anything longer is left from an earlier run, or was stolen by a hypervisor. */
	if (time_ns - *since_ns < 2 * (weight + LONGEST_THROTTLE_NS))
		weight = time_ns - *since_ns;
	*since_ns = BPF_CORE_READ(event, hw.interrupts) == THROTTLED ? time_ns : 0;
	return weight;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	struct thread *t = traced(current_task());
	struct sample_record *sample = only_value(&timer_sample);
	bool in_kernel = arch_sample_in_kernel(ctx);
	__u64 weight = weight_of(ctx);
	__u32 thinned = sample_thinning();
	bool locks_hidden;

	note_sampler_irq();
	if (!t || !sample || is_in_freezer(current_task()) || bpf_get_prandom_u32() % thinned)
		return 0;
	locks_hidden = hide_locks(t, true);
	take_stack(ctx, t, sample, in_kernel, in_kernel ? arch_sample_stack_pointer(ctx) : 0,
		   false);
	if (in_kernel)
		sample->flags |= SAMPLE_KERNEL;
	else if (arch_sample_follows_syscall(ctx))
		sample->flags = SAMPLE_AFTER_SYSCALL;
	else if (arch_sample_follows_fault(ctx))
		sample->flags = SAMPLE_AFTER_FAULT;
	send_with_surroundings(ctx, sample, weight * thinned);
	hide_locks(t, locks_hidden);
	return 0;
}

static __always_inline struct thread *drawn_for_tax(void)
{
	return bpf_get_prandom_u32() % tax_period ? NULL : traced(current_task());
}

static __always_inline void send_transition(void *ctx, struct thread *t, __u32 state)
{
	__u32 thinned = thinning();

	/* A failed claim is a fault or preemption inside this probe, and not the workload's. */
	if (bpf_get_prandom_u32() % thinned || !claim(t))
		return;
	take_stack(ctx, t, &t->stack, false, 0, false);
	t->stack.state = state;
	send_stack(&t->stack, (__u64)tax_period * thinned);
	release(t);
}

ON_SYSCALL(sys_enter, tax_syscall)
{
	struct thread *t = drawn_for_tax();

	if (t)
		send_transition(ctx, t, STATE(KIND_SYSCALL, 0, syscall_name(regs, number)));
	return 0;
}

SEC(ARCH_USER_FAULT_HOOK)
int tax_fault(void *ctx)
{
	struct thread *t = drawn_for_tax();

	if (t)
		send_transition(ctx, t, STATE(KIND_FAULT, 0, FAULT_MINOR));
	return 0;
}

SEC("tp_btf/sched_switch")
int tax_switch(__u64 *args)
{
	struct task_struct *prev = (struct task_struct *)args[1];
	struct task_struct *next = (struct task_struct *)args[2];
	struct thread *t = drawn_for_tax();
	__u64 next_mm = (__u64)BPF_CORE_READ(next, mm);
	bool new_mm = next_mm && next_mm != (__u64)BPF_CORE_READ(prev, mm);

	if (t)
		send_transition(args, t, STATE(KIND_SWITCH, 0, new_mm ? SWITCH_MM : SWITCH_THREAD));
	return 0;
}

/* `t` is about to run. */
static __always_inline void send_wait(struct thread *t)
{
	__u64 waited_ns, least_ns;

	if (!t || !t->at.asleep)
		return;
	t->at.asleep = false;
	waited_ns = bpf_ktime_get_ns() - t->stack.time_ns;
	least_ns = (__u64)SHORT_WAIT_NS * thinning();
	if (bpf_get_prandom_u32() % least_ns >= waited_ns)
		return;
	send_parked_pieces(t->stack.slot, t->stack.parked_pieces);
	send_stack(&t->stack, waited_ns > least_ns ? waited_ns : least_ns);
}

SEC("tp_btf/sched_switch")
int offcpu_switch(__u64 *args)
{
	struct task_struct *prev = (struct task_struct *)args[1];
	struct thread *t = traced(prev);
	bool preempted = args[0];

	if (t) {
		take_stack(args, t, &t->stack, true, 0, true);
		t->stack.state =
			STATE(!preempted && state_of(prev) ? KIND_BLOCKED : KIND_RUNQUEUE, 0, 0);
		t->at.asleep = true;
	}
	send_wait(traced((struct task_struct *)args[2]));
	return 0;
}

/* For a thread whose arrival the kernel did not report, as in on_schedule_exit(). */
SEC("raw_tp/sched_exit_tp")
int offcpu_arrival(void *ctx)
{
	send_wait(traced(current_task()));
	return 0;
}

#endif
