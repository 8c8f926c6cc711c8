/* Following threads that were there before us: those of some processes, of a cgroup, or all. */
#ifndef KERNTAX_ATTACH_BPF_H
#define KERNTAX_ATTACH_BPF_H

#include "ledger.bpf.h"

#define MAX_ANCESTORS 24

const volatile struct attachment attach;

/* Whether to look for threads that we do not follow yet. */
bool adopting;

static __always_inline bool descends_from_attached(struct task_struct *task)
{
	/* A sibling namespace has other processes under the same numbers. */
	if (namespace_of(FIELD(task->thread_pid), pid_level) != pid_namespace)
		return false;
	for (int depth = 0; depth < MAX_ANCESTORS && FIELD(task->pid); depth++) {
		__u32 pid = process_id(task);

		if (pid == attach.recorder_pid)
			return false;
		for (int i = 0; i < MAX_ATTACHED_PIDS; i++)
			if (pid && pid == attach.pids[i])
				return true;
		task = FIELD(task->real_parent);
	}
	return false;
}

static __always_inline bool is_in_cgroup(struct task_struct *task)
{
	struct cgroup_subsys_state *level = &cgroup_of(task)->self;

	for (int depth = 0; depth < MAX_ANCESTORS && level; depth++, level = FIELD(level->parent))
		if (id_of(FIELD(level->cgroup)) == attach.cgroup_id)
			return FIELD(task->pid); /* the idle tasks are in the root cgroup */
	return false;
}

static __always_inline bool is_wanted(struct task_struct *task)
{
	if (attach.type == ATTACH_CGROUP)
		return is_in_cgroup(task);
	return attach.type == ATTACH_ALL || descends_from_attached(task);
}

/* We did not see the thread enter the kernel, but its saved registers say why it did. */
static __always_inline void adopt(struct task_struct *task, bool running)
{
	struct pt_regs *regs = saved_registers(task);
	struct cpu_state *cpu = only_value(&cpus);
	struct thread *t;
	__u32 slot;

	if (!ONCE(adopting) || slot_of(task) || !is_wanted(task))
		return;
	slot = take_slot();
	t = set_up_thread(slot, task, ROLE_COMMAND);
	if (!t || !cpu)
		return;
	if (KEY_KIND(t->at.base_state) == KIND_USER && arch_syscall_number(regs) >= 0) {
		__u64 number = arch_syscall_number(regs);
		__u16 name = number < SYSCALL_UNKNOWN ? number : SYSCALL_UNKNOWN;

		if (arch_task_in_compat_syscall(task))
			name |= SYSCALL_COMPAT;
		t->at.task_state = STATE(KIND_SYSCALL, 0, name);
		t->at.state_assumed = true;
	}
	t->at.off_cpu = !running;
	t->at.asleep =
		ledger_on && !running && state_of(task); /* to offcpu, it means a saved stack */
	t->at.cpu = running ? bpf_get_smp_processor_id() : 0;
	open_ledger(t);
	if (file_thread(slot, task, BPF_NOEXIST) && running)
		cpu->slot = slot;
}

/* `task` is the one running here. */
static __always_inline void release_if_moved_out(struct task_struct *task)
{
	struct cpu_state *cpu = only_value(&cpus);
	struct thread *t;
	__u32 slot;

	if (attach.type != ATTACH_CGROUP || !cpu || is_in_cgroup(task))
		return;
	slot = slot_of(task);
	t = traced_in(slot);
	if (!t || ONCE(t->at.busy))
		return;
	cpu->slot = 0;
	barrier();
	if (ledger_on)
		close_ledger(t);
	forget((__u64)task, slot);
}

/* Attached ahead of the ledger, which then finds the thread in place. */
SEC("tp_btf/sched_switch")
int adopt_on_switch(__u64 *args)
{
	release_if_moved_out((struct task_struct *)args[1]);
	adopt((struct task_struct *)args[2], false);
	return 0;
}

/* A task that moves itself is seen at once, and any other at its next switch. */
SEC("raw_tp/cgroup_attach_task")
int adopt_on_move(void *ctx)
{
	release_if_moved_out(current_task());
	adopt(current_task(), true);
	return 0;
}

/* Run by the recorder on each CPU in turn, on top of whatever runs there. */
SEC("raw_tp")
int adopt_running(void *ctx)
{
	adopt(current_task(), true);
	return 0;
}

/* Adopts those that are not running, brings the names up to date, and prints each one's pid. */
SEC("iter/task")
int take_stock(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *t;

	if (!task || FIELD(task->flags) & PF_EXITING)
		return 0;
	adopt(task, false);
	t = traced(task);
	if (t) {
		describe(t, task);
		bpf_seq_write(ctx->meta->seq, &t->record.pid, sizeof(t->record.pid));
	}
	return 0;
}

#endif
