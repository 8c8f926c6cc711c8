/* Ticks of unmodified programs: each runs from one hit of a probe to that thread's next. */
#ifndef KERNTAX_TICKS_BPF_H
#define KERNTAX_TICKS_BPF_H

#include "ledger.bpf.h"
#include <bpf/usdt.bpf.h> /* libbpf needs its maps to attach to a USDT probe */

/* The syscall's name in the 64-bit and the 32-bit ABI. */
const volatile __u32 tick_syscalls[2];

static __always_inline int on_hit(void)
{
	struct thread *t = traced(current_task());
	struct tick_record tick = { .type = RECORD_TICK };

	if (!t)
		return 0;
	/* On both sides of the clock, so that an interrupt in between starts a block of its own. */
	__sync_fetch_and_add(&boundary, 1);
	tick.end_ns = bpf_ktime_get_ns();
	__sync_fetch_and_add(&boundary, 1);

	tick.thread = t->record.thread;
	tick.own_tid = t->record.own_tid;
	tick.start_ns = t->at.last_hit_ns;
	t->at.last_hit_ns = tick.end_ns;
	if (tick.start_ns) {
		bool locks_hidden = hide_locks(t, true);

		send_or_count(&tick, sizeof(tick));
		hide_locks(t, locks_hidden);
	}
	return 0;
}

/* Attached ahead of the ledger, so the syscall counts in the tick that it begins. */
ON_SYSCALL(sys_enter, tick_on_syscall)
{
	__u16 name = syscall_name(regs, number);

	return name == tick_syscalls[0] || name == tick_syscalls[1] ? on_hit() : 0;
}

SEC("uprobe")
int tick_on_uprobe(void *ctx)
{
	return on_hit();
}

#endif
