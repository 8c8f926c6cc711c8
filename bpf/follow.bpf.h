/* Which threads are traced: the command's whole tree, from its exec to each thread's end. */
#ifndef KERNTAX_FOLLOW_BPF_H
#define KERNTAX_FOLLOW_BPF_H

#include "arch.bpf.h"
#include "submit.bpf.h"

__s64 threads_alive;
__u64 recorder_task;
bool syscalls_traced;
bool flushes_broadcast;

static __always_inline __u32 slot_of(struct task_struct *task)
{
	__u64 address = (__u64)task;
	__u32 *slot = bpf_map_lookup_elem(&slots, &address);

	return slot ? *slot : 0;
}

/* Its thread, without the hash table's cost if this CPU has met it before. */
static __always_inline struct thread *remembered(struct cpu_state *cpu, struct task_struct *task)
{
	__u32 *known = &cpu->known_slots[(__u32)FIELD(task->pid) % KNOWN_SLOTS];
	struct thread *t = thread_in(ONCE(*known));
	__u32 slot;

	if (t && t->at.task == (__u64)task)
		return t;
	slot = slot_of(task);
	if (slot)
		*known = slot;
	return thread_in(slot);
}

static __always_inline struct thread *if_traced(struct thread *t)
{
	return t && !t->at.waits_for_exec ? t : NULL;
}

static __always_inline struct thread *traced_in(__u32 slot)
{
	return if_traced(thread_in(slot));
}

static __always_inline struct thread *traced(struct task_struct *task)
{
	return traced_in(slot_of(task));
}

static __always_inline __u32 process_id(struct task_struct *task)
{
	return pid_number(process_pid(task), pid_level);
}

static __always_inline void note_broadcasts(struct task_struct *task)
{
	if (arch_broadcasts_flushes(FIELD(task->mm)) && !flushes_broadcast)
		flushes_broadcast = true;
}

static __always_inline void describe(struct thread *t, struct task_struct *task)
{
	note_broadcasts(task);
	t->record.cgroup_id = id_of(cgroup_of(task));
	t->record.pid = process_id(task);
	t->record.tid = pid_number(FIELD(task->thread_pid), pid_level);
	t->record.speculation =
		(FIELD(task->atomic_flags) & PFA_SPEC_SSB_DISABLE ? SPECULATION_SSBD : 0) |
		(FIELD(task->atomic_flags) & PFA_SPEC_IB_DISABLE ? SPECULATION_IBPB : 0);
	BPF_CORE_READ_INTO(&t->record.comm, task, comm);
	BPF_CORE_READ_INTO(&t->record.process, task, group_leader, comm);
}

static __always_inline __u32 take_slot(void)
{
	__u32 slot;

	return bpf_map_pop_elem(&free_slots, &slot) ? 0 : slot;
}

/* The queue holds the next few numbers, and whoever takes one adds its successor. */
static __always_inline __u32 take_thread_number(void)
{
	__u32 number, successor;

	if (bpf_map_pop_elem(&thread_numbers, &number))
		return 0;
	successor = number + waiting_thread_numbers;
	bpf_map_push_elem(&thread_numbers, &successor, 0);
	return number;
}

static __always_inline void give_back(__u32 slot)
{
	struct thread *t = thread_in(slot);

	if (t)
		ONCE(t->at.task) = 0;
	bpf_map_push_elem(&free_slots, &slot, 0);
}

/* An empty ledger in `slot`, which may be 0 if none was free. */
static __always_inline struct thread *set_up_thread(__u32 slot, struct task_struct *task,
						    enum role role)
{
	struct thread *t = thread_in(slot);
	enum kind base = FIELD(task->flags) & (PF_KTHREAD | PF_IO_WORKER) ? KIND_KERNEL : KIND_USER;
	__u32 number = t ? take_thread_number() : 0;

	if (!t || !number) {
		if (t)
			give_back(slot);
		count_loss(LOSS_THREADS, 1);
		return NULL;
	}
	t->at = (struct position){ .base_state = STATE(FIELD(task->pid) ? base : KIND_IDLE, 0, 0) };
	t->at.task_state = t->at.base_state;
	t->at.slot = slot;
	t->record.type = RECORD_THREAD;
	t->record.thread = number;
	t->record.own_tid = own_pid_number(FIELD(task->thread_pid));
	t->record.role = role;
	describe(t, task);
	return t;
}

/* From here on the probes find it. With BPF_NOEXIST, another CPU may have been quicker. */
static __always_inline bool file_thread(__u32 slot, struct task_struct *task, __u64 flags)
{
	struct thread *t = thread_in(slot);
	__u64 address = (__u64)task;

	if (t && !bpf_map_update_elem(&slots, &address, &slot, flags)) {
		ONCE(t->at.task) = address;
		__sync_fetch_and_add(&threads_alive, 1);
		return true;
	}
	give_back(slot);
	if (!slot_of(task))
		count_loss(LOSS_THREADS, 1);
	return false;
}

static __always_inline void forget(__u64 address, __u32 slot)
{
	if (bpf_map_delete_elem(&slots, &address))
		return;
	give_back(slot);
	__sync_fetch_and_add(&threads_alive, -1);
}

/* For a task that no other CPU can be looking at. */
static __always_inline struct thread *follow(struct task_struct *task, enum role role)
{
	__u32 slot = slot_of(task);
	struct thread *t;

	/* An earlier task had this address, and the kernel did not report its last switch. */
	if (slot)
		forget((__u64)task, slot);
	slot = take_slot();
	t = set_up_thread(slot, task, role);
	return t && file_thread(slot, task, BPF_ANY) ? t : NULL;
}

static __always_inline void open_ledger(struct thread *t)
{
	t->at.boundary = ONCE(boundary);
	t->at.since_ns = own_time(t, bpf_ktime_get_ns());
	t->at.slice_end_ns = t->at.since_ns + resolution_ns;
	t->block.header.start_ns = t->at.since_ns;
	t->record.start_ns = t->at.since_ns;
}

static __always_inline void open_current_ledger(struct thread *t, struct task_struct *task)
{
	struct cpu_state *cpu = only_value(&cpus);

	t->at.cpu = bpf_get_smp_processor_id();
	open_ledger(t);
	t->at.waits_for_exec = false;
	barrier();
	if (cpu)
		cpu->slot = slot_of(task);
}

static __always_inline void close_ledger_at(struct thread *t, const struct event *stamped)
{
	struct event e = { stamped->time_ns, stamped->boundary, .type = EVENT_END };

	apply_own(t, &e);
	send_block(t->at.slot);
	send_gap(t->at.slot);
	t->record.end_ns = t->at.since_ns;
	send_or_count(&t->record, sizeof(t->record));
}

static __always_inline void close_ledger(struct thread *t)
{
	struct event now = {};

	stamp(&now);
	close_ledger_at(t, &now);
}

/* Run by a child of the recorder, on itself: (role, whether to wait for its exec). */
SEC("raw_tp")
int adopt_self(__u64 *args)
{
	struct task_struct *task = current_task();
	struct thread *t = follow(task, args[0]);

	if (!t)
		return 1;
	if (args[1]) {
		t->at.waits_for_exec = true;
	} else {
		t->at.task_state = STATE(KIND_SYSCALL, 0, SYSCALL_UNKNOWN);
		open_current_ledger(t, task);
	}
	return 0;
}

/* Run by the recorder once the probes are off, for a thread that is still there: (address, slot).
 */
SEC("raw_tp")
int drop_thread(__u64 *args)
{
	struct thread *t = traced_in(args[1]);

	if (t && ledger_on)
		close_ledger(t);
	forget(args[0], args[1]);
	return 0;
}

/* Run by the recorder: (the number of the bpf syscall). */
SEC("raw_tp")
int inspect_self(__u64 *args)
{
	struct task_struct *task = current_task();

	recorder_task = (__u64)task;
	pid_level = BPF_CORE_READ(task, thread_pid, level);
	pid_namespace = namespace_of(FIELD(task->thread_pid), pid_level);
	syscalls_traced = arch_syscalls_traced(task);
	return !finds_saved_registers(args[0]);
}

/*
 * It runs in the parent. Unlike sched_process_fork it also sees io_uring's workers, and unlike
 * task_newtask it cannot be preempted, which would make the kernel skip it for other parents.
 */
SEC("tp_btf/sched_wakeup_new")
int on_new_task(__u64 *args)
{
	struct thread *parent = traced(current_task());
	struct thread *t;

	if (!parent)
		return 0;
	t = follow((struct task_struct *)args[0], parent->record.role);
	if (!t)
		return 0;
	/* The child returns from its parent's clone. Where that has no end, it starts as user code.
	 */
	if (ARCH_CHILD_PASSES_SYS_EXIT && KEY_KIND(t->at.base_state) == KIND_USER)
		t->at.task_state = parent->at.task_state;
	t->at.off_cpu = true;
	open_ledger(t);
	return 0;
}

/* Exec renames the task just after its point of no return, which is where perf starts counting. */
SEC("tp_btf/task_rename")
int on_rename(__u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	struct thread *t = thread_in(slot_of(task));

	if (t && t->at.waits_for_exec && task == current_task()) {
		t->at.task_state = STATE(KIND_SYSCALL, 0, ARCH_EXECVE);
		open_current_ledger(t, task);
	}
	return 0;
}

/* By its last switch a task may have lost its ids. */
SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	struct thread *t = traced(task);

	if (t)
		describe(t, task);
	return 0;
}

/* The ledger lets a thread go sooner, at its last switch. */
SEC("raw_tp/sched_process_free")
int on_free(__u64 *args)
{
	__u32 slot = slot_of((struct task_struct *)args[0]);

	if (slot)
		forget(args[0], slot);
	return 0;
}

#endif
