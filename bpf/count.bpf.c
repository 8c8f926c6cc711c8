/* For `kerntax top`: count kernel transitions by process and cgroup, and read no clock. */
#include "arch.bpf.h"
#include "count.h"
#include "syscall_hooks.bpf.h"

#define MAX_ANCESTORS 32
#define TLB_REASON_SWITCH 0
#define TLB_REASON_IPI_SENT 4

const volatile __u32 chosen_pid_count;
const volatile __u64 chosen_cgroup;

__s32 chosen_pids[MAX_CHOSEN_PIDS]; /* 0 once a process has ended, as its id may be reused */
__u32 window;			    /* 0 while the probes go on or come off */
__u32 pricing;			    /* the recorder is timing its own counted syscalls */
__s32 recorder_task;
__u32 pid_level;
__u64 pid_namespace;

struct cpu_notes {
	struct count_key arriving; /* `window` is 0 if that task is not counted */
	__u64 leaving;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_notes);
} count_cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} count_dropped SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* the recorder sizes it */
	__type(key, struct count_key);
	__type(value, struct counts);
} count_rows SEC(".maps");

/* A sibling namespace has the same level as ours, and other processes under our numbers. */
static __always_inline __s32 process_id(struct task_struct *task)
{
	struct pid *pid;
	__s32 number;

	if (!pid_level || !FIELD(task->pid))
		return FIELD(task->tgid);
	pid = process_pid(task);
	number = pid_number(pid, pid_level);
	return number && namespace_of(pid, pid_level) == pid_namespace ? number : PID_HIDDEN;
}

/* Not static, so that the verifier checks it once and not for each ancestor. */
__noinline int is_chosen(__s32 pid)
{
	for (__u32 i = 0; i < chosen_pid_count && i < MAX_CHOSEN_PIDS; i++)
		if (chosen_pids[i] == pid)
			return true;
	return false;
}

/* A syscall that is being `priced` takes the path of a chosen process, and so costs as much. */
static __always_inline bool below_chosen_pid(struct task_struct *task, bool priced)
{
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		__s32 pid = process_id(task);

		if (pid <= 0)
			return false;
		if (is_chosen(pid) || priced)
			return true;
		task = FIELD(task->real_parent);
	}
	return false;
}

static __always_inline bool below_chosen_cgroup(struct cgroup *cgroup)
{
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		struct cgroup_subsys_state *parent = FIELD(cgroup->self.parent);

		if (id_of(cgroup) == chosen_cgroup)
			return true;
		if (!parent)
			return false;
		cgroup = FIELD(parent->cgroup);
	}
	return false;
}

/* False if `task` is not to be counted now. */
static __always_inline bool find_key(struct task_struct *task, struct count_key *key)
{
	struct cgroup *cgroup = cgroup_of(task);
	bool priced = ONCE(pricing) && FIELD(task->pid) == recorder_task;
	__u32 now = priced ? ~0U : ONCE(window);

	if (!now || (chosen_pid_count && !below_chosen_pid(task, priced)) ||
	    (chosen_cgroup && !below_chosen_cgroup(cgroup) && !priced))
		return false;
	key->window = now;
	key->cpu = bpf_get_smp_processor_id();
	key->owner.cgroup = id_of(cgroup);
	key->owner.pid = process_id(task);
	if (key->owner.pid > 0)
		take_name(FIELD(task->group_leader), (__u64 *)key->owner.name);
	return true;
}

/* `counters` has a bit for each. Atomic, because an interrupt's probe can land in another's. */
static __always_inline void add(struct count_key *key, __u32 counters)
{
	struct counts *row = bpf_map_lookup_elem(&count_rows, key);

	if (!row) {
		struct counts blank = {};

		bpf_map_update_elem(&count_rows, key, &blank, BPF_NOEXIST);
		row = bpf_map_lookup_elem(&count_rows, key);
	}
	if (!row) {
		__u64 *dropped = only_value(&count_dropped);

		if (dropped)
			__sync_fetch_and_add(dropped, 1);
		return;
	}
#pragma unroll
	for (int i = 0; i < COUNTER_COUNT; i++)
		if (counters & 1 << i)
			__sync_fetch_and_add(&row->of[i], 1);
}

static __always_inline int add_to_current(__u32 counters)
{
	struct count_key key = {};

	if (find_key(current_task(), &key))
		add(&key, counters);
	return 0;
}

/* Run by the recorder: (the number of the bpf syscall). */
SEC("raw_tp")
int count_locate(__u64 *args)
{
	struct task_struct *task = current_task();
	struct pid *pid = FIELD(task->thread_pid);

	recorder_task = FIELD(task->pid);
	pid_level = FIELD(pid->level);
	pid_namespace = namespace_of(pid, pid_level);
	return !finds_saved_registers(args[0]);
}

ON_SYSCALL(sys_enter, count_syscall)
{
	return add_to_current(1 << COUNTER_SYSCALLS);
}

SEC(ARCH_USER_FAULT_HOOK)
int count_fault(void *ctx)
{
	return add_to_current(1 << COUNTER_FAULTS | 1 << COUNTER_USER_FAULTS);
}

SEC(ARCH_KERNEL_FAULT_HOOK)
int count_kfault(__u64 *args)
{
	/* Somebody's stack walk that misses in an interrupt is not a fault of the task's. */
	if (arch_faulted_while_masked(args))
		return 0;
	return add_to_current(1 << COUNTER_FAULTS);
}

/* The recorder also attaches this to the entries of the architecture's vectors. */
SEC("raw_tp/irq_handler_entry")
int count_irq(void *ctx)
{
	struct task_struct *task = current_task();
	struct pt_regs *regs = saved_registers(task);
	bool from_user = !(FIELD(task->flags) & (PF_KTHREAD | PF_IO_WORKER)) &&
			 arch_entered_by_interrupt(ctx, regs);

	return add_to_current(1 << COUNTER_IRQS | from_user << COUNTER_USER_IRQS);
}

/* As in the ledger, a switch belongs to the task that comes in. A sleep is that of the other. */
SEC("tp_btf/sched_switch")
int count_switch(__u64 *args)
{
	struct cpu_notes *cpu = only_value(&count_cpus);
	struct task_struct *prev = (struct task_struct *)args[1];
	struct task_struct *next = (struct task_struct *)args[2];
	unsigned int state = state_of(prev);
	bool preempted = args[0];
	struct count_key key = {};

	if (!cpu)
		return 0;
	if (!preempted && state && state != TASK_DEAD)
		add_to_current(1 << COUNTER_SLEEPS);
	if (find_key(next, &key))
		add(&key, 1 << COUNTER_SWITCHES | arch_switches_mm_unseen(prev, next)
							  << COUNTER_MM_SWITCHES);
	cpu->arriving = key;
	cpu->leaving = bpf_get_current_task();
	return 0;
}

SEC("raw_tp/tlb_flush")
int count_flush(__u64 *args)
{
	struct cpu_notes *cpu = only_value(&count_cpus);
	__u32 reason = args[0], flushed = args[1] ? 1 << COUNTER_TLB_FLUSHES : 0;

	/* The address space changes while the task that leaves is still the current one. */
	if (reason == TLB_REASON_SWITCH && cpu && cpu->leaving == bpf_get_current_task()) {
		struct count_key key = cpu->arriving;

		cpu->leaving = 0;
		if (key.window && key.window == ONCE(window))
			add(&key, 1 << COUNTER_MM_SWITCHES | flushed);
		return 0;
	}
	return flushed && reason != TLB_REASON_IPI_SENT ? add_to_current(flushed) : 0;
}

/* The recorder attaches these two once KVM is loaded. */
SEC("raw_tp/kvm_exit")
int count_vm_exit(void *ctx)
{
	return add_to_current(1 << COUNTER_VM_EXITS);
}

SEC("raw_tp/kvm_userspace_exit")
int count_vm_return(void *ctx)
{
	return add_to_current(1 << COUNTER_VM_USER_EXITS);
}

/* The kernel keeps its tracing helpers for programs that declare a GPL-compatible licence. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";
