/* The ledger's hooks in KVM. Only vCPU threads reach them. */
#ifndef KERNTAX_KVM_BPF_H
#define KERNTAX_KVM_BPF_H

#include "ledger.bpf.h"

#define REASON_TRIES 16

/* Set before each attachment: where in kvm_exit's record its two numbers are. */
__u32 exit_table_offset, exit_reason_offset;

/* A reason has too many bits for a state's name, which is its place here instead. */
__u64 exit_reasons[EXIT_NAMES];

/* The places that are taken. Of two CPUs that want one, only one can add it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, EXIT_NAMES);
	__type(key, __u32);
	__type(value, __u32);
} exit_places SEC(".maps");

__noinline int name_exit(__u64 reason)
{
	__u32 first = reason * GOLDEN_FACTOR >> 40;

	for (__u32 i = 0; i < REASON_TRIES; i++) {
		__u32 place = (first + i) % EXIT_NAMES;
		__u64 *known = &exit_reasons[place];

		if (ONCE(*known) == reason)
			return place;
		if (!ONCE(*known) &&
		    !bpf_map_update_elem(&exit_places, &place, &place, BPF_NOEXIST)) {
			ONCE(*known) = reason;
			return place;
		}
	}
	count_loss(LOSS_NAMES, 1);
	return EXIT_UNREPORTED;
}

static __always_inline void ask_for_hooks(void)
{
	__u64 record = RECORD_KVM;
	void *ring = own_ring();

	if (ring)
		bpf_ringbuf_output(ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
}

/* The recorder has left out the hook on exits, as earlier runs had no guest. */
bool expects_no_guest;

/* Its arguments differ between kernels and architectures, and none is needed. */
SEC("raw_tp/kvm_entry")
int on_vm_entry(void *ctx)
{
	if (expects_no_guest && running_thread()) {
		expects_no_guest = false;
		ask_for_hooks();
	}
	return submit_to_running(EVENT_VM_ENTRY, 0, 0);
}

/*
 * On perf's hook, whose record has the reason whatever the kernel's version and KVM's backend. The
 * raw arguments lead to it only through the private types of a module that may not be loaded yet.
 */
SEC("tp/kvm/kvm_exit")
int on_vm_exit(void *ctx)
{
	struct thread *t = running_thread();
	struct event e = { .type = EVENT_VM_EXIT };
	__u32 table = 0, reason = 0;

	if (!t)
		return 1;
	bpf_probe_read_kernel(&table, sizeof(table), ctx + (exit_table_offset & 0xff));
	bpf_probe_read_kernel(&reason, sizeof(reason), ctx + (exit_reason_offset & 0xff));
	e.name = name_exit(EXIT_REASON(table, reason));
	submit(t, &e);
	return 1; /* 0 would hide the event from perf's other users */
}

bool vcpu_returned;

/* (reason, error). It tells of a backend that runs guests without the other two tracepoints. */
SEC("raw_tp/kvm_userspace_exit")
int on_vm_return(__u64 *args)
{
	if (!(int)args[1] && !vcpu_returned && running_thread())
		vcpu_returned = true;
	return 0;
}

/* Attached only while KVM is not loaded. Its tracepoints exist by the time that this runs. */
SEC("raw_tp/module_load")
int on_module(void *ctx)
{
	ask_for_hooks();
	return 0;
}

#endif
