/*
 * Seccomp filters run ahead of sys_enter and have no tracepoint, so their time falls to `user`.
 * The timer interrupts that land in them tell the analysis how much of it to move.
 */
#ifndef KERNTAX_SECCOMP_BPF_H
#define KERNTAX_SECCOMP_BPF_H

#include "arch.bpf.h"

#define SECCOMP_MODE_FILTER 2

/* A filter may have been running, but this kernel gave no frame, or could not name one. */
bool seccomp_unseen;

static __always_inline bool cannot_tell(void)
{
	seccomp_unseen = true;
	return false;
}

static __always_inline bool has_seccomp_filter(struct task_struct *task)
{
	return bpf_core_field_exists(task->seccomp.mode) &&
	       FIELD(task->seccomp.mode) == SECCOMP_MODE_FILTER;
}

/* For a task on its way into or out of a syscall. The kernel names the frames for us. */
static __noinline bool interrupted_seccomp(void *ctx)
{
	static const char format[] = "%ps";
	__u64 frames[ARCH_INTERRUPT_FRAMES], name[4];

	BLANK(frames);
	BLANK(name);
	bpf_get_stack(ctx, frames, sizeof(frames), 0);
	if (!HAS_HELPER(snprintf) || !frames[0])
		return cannot_tell();
#pragma unroll
	for (int i = 0; i < ARCH_INTERRUPT_FRAMES; i++) {
		if (!frames[i])
			break;
		if (bpf_snprintf((char *)name, sizeof(name), format, &frames[i], sizeof(__u64)) < 0)
			return cannot_tell();
		/* __seccomp_filter, __seccomp_permit_syscall or __secure_computing */
		if (HAS_PART(name, 0, "__seccom") || HAS_PART(name, 0, "__secure"))
			return true;
	}
	/* A compiled filter is no kernel text to the unwinder, so the stack ends at the entry. */
	return arch_is_timer_entry(name);
}

#endif
