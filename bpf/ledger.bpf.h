/* The ledger's hooks: each turns a tracepoint into an event for the running thread. */
#ifndef KERNTAX_LEDGER_BPF_H
#define KERNTAX_LEDGER_BPF_H

#include "freezer.bpf.h"
#include "seccomp.bpf.h"
#include "syscall_hooks.bpf.h"

#define ACTOR_TIMER (ACTOR_VECTOR + ARCH_TIMER_VECTOR)
#define ACTOR_RESCHEDULE (ACTOR_VECTOR + ARCH_RESCHEDULE_VECTOR)

static __always_inline struct thread *running_thread(void)
{
	struct cpu_state *cpu = only_value(&cpus);

	return cpu ? thread_in(cpu->slot) : NULL;
}

/* On PREEMPT_RT a softirq can be preempted, and other tasks then run before it ends. */
static __always_inline __u32 running_softirq(struct cpu_state *cpu)
{
	return cpu->softirq && cpu->softirq_task == bpf_get_current_task() ? cpu->softirq :
									     ACTOR_NONE;
}

static __always_inline int submit_to_running(enum event_type type, __u16 name, __u8 flags)
{
	struct thread *t = running_thread();

	if (t) {
		struct event e = { .type = type, .name = name, .flags = flags };

		submit(t, &e);
	}
	return 0;
}

/* Each CPU remembers the names it has filed, so the shared map is seldom touched. */
static __always_inline __u32 named_actor(struct cpu_state *cpu, struct actor_name *name, __u32 type)
{
	__u64 hash = 0;
	__u32 actor, *known;

	for (int i = 0; i < (type == ACTOR_DEVICE ? 4 : COMM_BYTES / 8); i++)
		hash = (hash ^ hash >> 32 ^ name->words[i]) * GOLDEN_FACTOR;
	actor = ACTOR_NAMED | type | hash >> 34;
	known = &cpu->known_actors[actor % KNOWN_ACTORS];
	if (*known != actor) {
		if (!bpf_map_lookup_elem(&actors, &actor) &&
		    bpf_map_update_elem(&actors, &actor, name, BPF_ANY))
			count_loss(LOSS_NAMES, 1);
		else
			*known = actor;
	}
	return actor;
}

struct actor_name asked_name;

/*
 * Run by the recorder: (actor). A lookup by syscall would turn off perf's hooks on its CPU, and
 * where it can be preempted they would stay off while the workload runs there.
 */
SEC("raw_tp")
int name_actor(__u64 *args)
{
	__u32 actor = args[0];
	struct actor_name *name = bpf_map_lookup_elem(&actors, &actor);

	if (!name)
		return 1;
	asked_name = *name;
	return 0;
}

static __always_inline __u16 syscall_name(struct pt_regs *regs, __u64 number)
{
	__u16 name = number < SYSCALL_UNKNOWN ? number : SYSCALL_UNKNOWN;

	if (arch_in_compat_syscall(regs))
		name |= SYSCALL_COMPAT;
	return name;
}

/* The running thread, unless this edge of its syscall is the freezer's doing. */
static __always_inline struct thread *thread_at_edge(enum event_type type, struct pt_regs *regs)
{
	struct cpu_state *cpu = only_value(&cpus);
	struct thread *t = cpu ? thread_in(cpu->slot) : NULL;

	if (!cpu || !slicing())
		return t;
	if (!t) {
		t = thread_in(cpu->detour_slot);
		/* Only a roused thread's call is known to be the one that it slept in. */
		if (!t || (t->at.roused && (type == EVENT_SYSCALL_BEGIN || will_restart(regs))))
			return NULL;
		return end_detour(cpu);
	}
	if (type == EVENT_SYSCALL_BEGIN && t->at.restarting) {
		t->at.restarting = false;
		return NULL;
	}
	if (type == EVENT_SYSCALL_END && will_restart(regs) && must_freeze(current_task())) {
		t->at.restarting = true;
		return NULL;
	}
	return t;
}

static __always_inline int on_syscall_edge(enum event_type type, struct pt_regs *regs, __u64 number)
{
	struct thread *t = thread_at_edge(type, regs);
	struct event e = { .type = type };

	if (!t)
		return 0;
	if (type == EVENT_SYSCALL_BEGIN)
		e.name = syscall_name(regs, number);
	else if (t->at.task_state == t->at.base_state)
		e.name = syscall_name(regs, arch_syscall_number(regs));

	submit(t, &e);
	return 0;
}

ON_SYSCALL(sys_enter, on_sys_enter)
{
	return on_syscall_edge(EVENT_SYSCALL_BEGIN, regs, number);
}

ON_SYSCALL(sys_exit, on_sys_exit)
{
	return on_syscall_edge(EVENT_SYSCALL_END, regs, 0);
}

SEC(ARCH_USER_FAULT_HOOK)
int on_user_fault(void *ctx)
{
	return submit_to_running(EVENT_FAULT_BEGIN, 0, FLAG_FROM_USER);
}

SEC(ARCH_KERNEL_FAULT_HOOK)
int on_kernel_fault(__u64 *args)
{
	struct cpu_state *cpu = only_value(&cpus);

	/* A stack walk that misses in an interrupt is not a fault of the thread's. */
	if (!cpu || running_softirq(cpu) || arch_faulted_while_masked(args))
		return 0;
	return submit_to_running(EVENT_FAULT_BEGIN, 0, 0);
}

SEC("perf_event")
int on_minor_fault_end(void *ctx)
{
	return submit_to_running(EVENT_FAULT_END, FAULT_MINOR, 0);
}

SEC("perf_event")
int on_major_fault_end(void *ctx)
{
	return submit_to_running(EVENT_FAULT_END, FAULT_MAJOR, 0);
}

/* A fault that ends in a signal: the handler's time is the user's. So is it after a restart. */
SEC("raw_tp/signal_deliver")
int on_signal(void *ctx)
{
	struct cpu_state *cpu = only_value(&cpus);

	if (cpu && slicing()) {
		struct thread *t = end_detour(cpu) ?: thread_in(cpu->slot);

		if (t && is_in_syscall(t)) {
			t->at.restarting = false;
			return submit_to_running(EVENT_SYSCALL_END, 0, 0);
		}
	}
	return submit_to_running(EVENT_FAULT_END, FAULT_OTHER, 0);
}

static __always_inline void begin_irq(struct cpu_state *cpu, __u32 actor)
{
	cpu->irq = actor;
	cpu->irq_flushes = 0;
	cpu->flush_taken = false;
	cpu->irq_start_ns = cpu->slot ? bpf_ktime_get_ns() : 0;
}

/* The recorder attaches this to the entry of each of the architecture's vectors. */
SEC("raw_tp")
int on_vector_entry(__u64 *args)
{
	struct cpu_state *cpu = only_value(&cpus);
	struct thread *t;

	if (!cpu)
		return 0;
	begin_irq(cpu, ACTOR_VECTOR + arch_vector(args));
	/* The interrupt begins anew, so the handler's probe falls to what it interrupted. */
	t = ARCH_VECTORS_IN_HANDLERS ? thread_in(cpu->slot) : NULL;
	if (t)
		t->at.other_probes++;
	return 0;
}

SEC("tp_btf/irq_handler_entry")
int on_handler_entry(__u64 *args)
{
	struct irqaction *action = (struct irqaction *)args[1];
	struct cpu_state *cpu = only_value(&cpus);
	struct actor_name name = {};
	__u8 vector;

	if (!cpu)
		return 0;
	bpf_probe_read_kernel_str(&name, sizeof(name), action->name);
	vector = arch_vector_of_handler(name.words);
	begin_irq(cpu, vector ? ACTOR_VECTOR + vector : named_actor(cpu, &name, ACTOR_DEVICE));
	return 0;
}

static __always_inline bool is_freezers_irq(struct cpu_state *cpu)
{
	return cpu->irq == ACTOR_RESCHEDULE && must_freeze(current_task());
}

/* For vectors and handlers alike. Interrupts do not nest, so each is one event. */
SEC("raw_tp/irq_handler_exit")
int on_irq_exit(void *ctx)
{
	struct cpu_state *cpu = only_value(&cpus);
	struct event e = { .type = EVENT_IRQ };
	struct thread *t;

	if (!cpu)
		return 0;
	t = thread_in(cpu->slot);
	if (t && cpu->irq && cpu->irq_start_ns && !is_freezers_irq(cpu)) {
		struct task_struct *task = current_task();
		struct pt_regs *regs = saved_registers(task);

		if (arch_entered_by_interrupt(ctx, regs))
			e.flags = FLAG_FROM_USER;
		else if (cpu->irq == ACTOR_TIMER && KEY_KIND(running_state(t)) == KIND_USER &&
			 has_seccomp_filter(task) && interrupted_seccomp(ctx))
			e.flags = FLAG_IN_SECCOMP;
		stamp(&e);
		e.length_ns = e.time_ns - cpu->irq_start_ns;
		e.value = cpu->irq;
		e.name = cpu->irq_flushes;
		submit_stamped(t, &e);
	}
	cpu->irq = ACTOR_NONE;
	return 0;
}

/* In an attached recording the sampler runs beside the ledger, and its timer is not the workload's.
 */
static __always_inline void note_sampler_irq(void)
{
	struct cpu_state *cpu = only_value(&cpus);

	if (cpu && (cpu->irq == ACTOR_TIMER || cpu->irq == ACTOR_VECTOR + ARCH_SAMPLER_VECTOR))
		cpu->irq = ACTOR_SAMPLER;
}

static __always_inline int on_softirq_edge(enum event_type type, __u8 number)
{
	struct cpu_state *cpu = only_value(&cpus);

	if (cpu && type == EVENT_SOFTIRQ_BEGIN) {
		cpu->softirq_task = bpf_get_current_task();
		cpu->softirq = ACTOR_SOFTIRQ + number;
	} else if (cpu && running_softirq(cpu)) {
		cpu->softirq = ACTOR_NONE;
	}
	return submit_to_running(type, number, 0);
}

SEC("raw_tp/softirq_entry")
int on_softirq_entry(__u64 *args)
{
	return on_softirq_edge(EVENT_SOFTIRQ_BEGIN, args[0]);
}

SEC("raw_tp/softirq_exit")
int on_softirq_exit(__u64 *args)
{
	return on_softirq_edge(EVENT_SOFTIRQ_END, args[0]);
}

static __always_inline int on_flush(struct cpu_state *cpu, __u64 *args)
{
	struct event e = { .type = EVENT_FLUSH, .name = args[0] & 0x7f };
	struct thread *t = thread_in(cpu->slot);

	if (!t)
		return 0;
	if (args[1] == TLB_FLUSH_ALL)
		e.flags = FLAG_FULL_FLUSH;
	else
		e.value = args[1];
	if (!cpu->irq) {
		submit(t, &e);
		return 0;
	}
	/* The interrupt is booked when it ends, so the thread's clock must not pass its start. */
	cpu->irq_flushes++;
	e.flags |= IN_IRQ;
	e.boundary = ONCE(boundary);
	e.time_ns = cpu->irq_start_ns;
	submit_stamped(t, &e);
	return 0;
}

/*
 * Sending a shootdown is traced with interrupts on, so another CPU's shootdown can arrive inside
 * this program, and the kernel then skips it. Its twin takes what it has not.
 */
SEC("raw_tp/tlb_flush")
int on_tlb_flush(__u64 *args)
{
	struct cpu_state *cpu = only_value(&cpus);

	if (!cpu || !cpu->slot)
		return 0;
	cpu->flush_taken = true;
	cpu->shootdowns_sent += args[0] == TLB_REASON_IPI_SENT;
	return on_flush(cpu, args);
}

SEC("raw_tp/tlb_flush")
int on_tlb_flush_again(__u64 *args)
{
	struct cpu_state *cpu = only_value(&cpus);
	bool taken;

	if (!cpu || !cpu->irq || args[0] == TLB_REASON_IPI_SENT)
		return 0;
	taken = cpu->flush_taken;
	cpu->flush_taken = false;
	return taken ? 0 : on_flush(cpu, args);
}

#endif
