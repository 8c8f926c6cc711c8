/* The kernel's types, cut down to the fields we read. libbpf relocates them at load time. */
#ifndef KERNTAX_KERNEL_H
#define KERNTAX_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define relocated __attribute__((preserve_access_index))
#define ONCE(place) (*(volatile typeof(place) *)&(place))

#define HAS_HELPER(name) bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_##name)

/*
 * A field of a task, or of what it leads to. Before Linux 5.15, the running task and its registers
 * are plain numbers to the verifier, and only a helper can read through them. The kernel drops
 * the branch that it does not take.
 */
#define HAS_TYPED_TASKS HAS_HELPER(task_pt_regs)
#define FIELD(place) (HAS_TYPED_TASKS ? (place) : (typeof(place))copy_of(&(place), sizeof(place)))

/*
 * Zero an array for bpf_get_stack() or bpf_snprintf() to fill. Some verifiers, as in Linux 6.17,
 * think that these only read it, and so drop the code for any other value than an initialiser's.
 */
#define BLANK(array)                                                \
	({                                                          \
		static const typeof(array) zeros;                   \
		bpf_probe_read_kernel(array, sizeof(array), zeros); \
	})

/* Whether a name's `nth` eight bytes are `text`. */
#define HAS_PART(name, nth, text) ((name)[nth] == *(const __u64 *)(text))

#define TASK_INTERRUPTIBLE 0x1
#define TASK_DEAD 0x80
#define JOBCTL_TRAP_FREEZE (1UL << 23)
#define PF_VCPU 0x1
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define PFA_SPEC_SSB_DISABLE (1 << 3)
#define PFA_SPEC_IB_DISABLE (1 << 5)
#define TLB_FLUSH_ALL (~0UL)

struct upid {
	int nr;
	void *ns;
} relocated;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} relocated;

struct kernfs_node {
	__u64 id;
} relocated;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} relocated;

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
} relocated;

struct css_set {
	struct cgroup *dfl_cgrp;
} relocated;

struct mm_struct;

struct seccomp {
	int mode;
} relocated;

struct task_struct {
	unsigned int __state;
	unsigned int flags;
	unsigned long atomic_flags;
	unsigned long jobctl;
	unsigned int frozen : 1;
	int pid;
	int tgid;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct task_struct *real_parent;
	struct css_set *cgroups;
	struct pid *thread_pid;
	struct seccomp seccomp;
	char comm[16];
	void *stack;
	unsigned int kasan_depth;
} relocated;

/* libbpf ignores what follows ___ in a type's name. */
struct task_struct___before_5_14 {
	long state;
} relocated;

struct bpf_iter_meta {
	struct seq_file *seq;
} relocated;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} relocated;

struct irqaction {
	const char *name;
} relocated;

static __always_inline __u64 copy_of(const void *place, const __u32 bytes)
{
	__u64 copy = 0;

	bpf_probe_read_kernel(&copy, bytes, place);
	return copy;
}

static __always_inline struct task_struct *current_task(void)
{
	return HAS_TYPED_TASKS ? bpf_get_current_task_btf() : (void *)bpf_get_current_task();
}

static __always_inline unsigned int state_of(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return FIELD(task->__state);
	return FIELD(((struct task_struct___before_5_14 *)task)->state);
}

static __always_inline void take_name(struct task_struct *task, __u64 name[2])
{
	name[0] = FIELD(((__u64 *)task->comm)[0]);
	name[1] = FIELD(((__u64 *)task->comm)[1]);
}

static __always_inline struct cgroup *cgroup_of(struct task_struct *task)
{
	struct css_set *set = FIELD(task->cgroups);

	return FIELD(set->dfl_cgrp);
}

static __always_inline __u64 id_of(struct cgroup *cgroup)
{
	struct kernfs_node *node = FIELD(cgroup->kn);

	return FIELD(node->id);
}

static __always_inline struct pid *process_pid(struct task_struct *task)
{
	struct task_struct *leader = FIELD(task->group_leader);

	return FIELD(leader->thread_pid);
}

static __always_inline void *only_value(void *map)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}

/* Through a plain number: the verifier allows no variable offset from a kernel pointer. */
static __always_inline struct upid *pid_at(struct pid *pid, __u32 level)
{
	__u64 address = 0;

	if (level > BPF_CORE_READ(pid, level))
		return NULL;
	bpf_probe_read_kernel(&address, sizeof(address), &pid);
	address += bpf_core_field_offset(struct pid, numbers);
	return (struct upid *)(address + level * bpf_core_type_size(struct upid));
}

/* A task's id in its PID namespace at `level`, or 0 if it has none so deep. */
static __always_inline __u32 pid_number(struct pid *pid, __u32 level)
{
	struct upid *id = pid_at(pid, level);

	return id ? BPF_CORE_READ(id, nr) : 0;
}

static __always_inline __u64 namespace_of(struct pid *pid, __u32 level)
{
	struct upid *id = pid_at(pid, level);

	return id ? (__u64)BPF_CORE_READ(id, ns) : 0;
}

static __always_inline __u32 own_pid_number(struct pid *pid)
{
	return pid_number(pid, BPF_CORE_READ(pid, level));
}

#endif
