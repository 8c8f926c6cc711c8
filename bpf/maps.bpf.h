/* Settings, maps, and the way out to the recorder. */
#ifndef KERNTAX_MAPS_BPF_H
#define KERNTAX_MAPS_BPF_H

#include "kernel.h"
#include "rows.h"

/* Set before load. */
const volatile __u64 resolution_ns;
const volatile __u64 ring_wakeup_bytes;
const volatile __u32 waiting_thread_numbers;
const volatile bool rings_shared; /* between CPUs */
const volatile bool may_slice;
const volatile bool may_run_guests;

/* The recorder's PID namespace. */
__u32 pid_level;
__u64 pid_namespace;

/* Set between runs. */
bool ledger_on;
__u64 slicer; /* the address of the recorder's task, while sides take turns */

/* For each side, set while it is frozen: how far its own clock has fallen behind. */
__u64 frozen_ns[MAX_SIDES];

/* Something that happened to a thread. */
struct event {
	__u64 time_ns;
	__u32 boundary; /* the tick boundary word, as it stood then */
	__u32 value;
	__u32 length_ns;
	__u8 type;
	__u8 flags;
	__u16 name;
};

#define DEFERRED_EVENTS 64
#define OWN_EVENT DEFERRED_EVENTS /* the place after them, for the probe that has the thread */
#define CELL_HINTS 256

struct lock_wait {
	__u64 lock; /* 0 if there is no wait */
	__u64 since_ns;
	__u32 flags;
};

/* The part of a thread's ledger that starts at zero. */
struct position {
	__u64 since_ns; /* all time up to here is booked */
	__u64 slice_end_ns;
	__u64 hint_salt;
	__u32 boundary;
	__u32 task_state; /* `base_state`, a syscall, or within KVM_RUN a guest or its exit */
	__u32 base_state;
	__u32 cpu;
	__u32 slot;
	__u32 used_cells;
	__u32 deferred_head;
	__u32 deferred_tail;
	bool busy; /* a probe is updating this thread */
	/* Only that probe may change these, since they share a byte. */
	union {
		struct {
			bool spanning : 1; /* time goes out span by span, as it may cross a tick */
			bool switched_in : 1; /* and not known yet to have switched address space */
			bool in_fault : 1;
			bool in_scheduler : 1;
			bool state_assumed : 1; /* from its registers, when we attached */
			bool resuming : 1;	/* from a pause: see freezer.bpf.h */
		};
		__u8 marks;
	};
	__u8 lost_hints;

	__u32 other_probes; /* on locks and work items, whose cost is in the time not yet booked */
	__u32 fault_state;
	__u32 fault_probes;
	__u64 fault_ns; /* held back until the fault's end gives it a name */
	__u32 softirq_state;
	__u32 open_exit; /* a VM exit that has been counted, until the next entry */
	__u64 exit_ns;

	bool off_cpu;
	bool asleep;
	__u32 displaced_by;
	__u32 waker;
	__u64 woken_ns;

	/* freezer.bpf.h explains these. */
	bool paused;
	bool roused;
	bool restarting;

	__u64 lost_start_ns;
	__u64 lost_end_ns;
	__u64 lost_events;

	__u64 last_hit_ns; /* of the tick probe */
	bool waits_for_exec;
	__u64 task; /* its address, until the slot is given back */

	/* A thread that waits for a sleeping lock may meanwhile spin for another. */
	struct lock_wait sleeping, spinning;
	bool locks_hidden;

	bool place_taken[DEFERRED_EVENTS];
};

struct thread {
	struct position at;
	union {
		struct {
			__u8 hints[CELL_HINTS];
			struct block block;
			struct event events[DEFERRED_EVENTS + 1];
		};
		struct sample_record stack; /* in the passes that run without the ledger */
	};
	struct thread_record record;
};

/*
 * Threads live in a pool of slots and not in task storage: on Linux 6.1 an interrupt that lands in
 * one task storage lookup makes its own lookup fail. Slot 0 is never used.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct thread);
} threads SEC(".maps");

/* Keyed by the task's address, which unlike its pid survives an exec from a non-leader. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, __u32);
} slots SEC(".maps");

/*
 * The recorder fills these two. They are no counters, because an atomic addition returns nothing
 * before Linux 5.12, or on arm64 before 5.18.
 */
struct {
	__uint(type, BPF_MAP_TYPE_STACK);
	__type(value, __u32);
} free_slots SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__type(value, __u32);
} thread_numbers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, struct actor_name);
} actors SEC(".maps");

/*
 * One word that changes at every tick boundary. A section of its own makes it a map of its own,
 * which markers in the workload map and write.
 */
__u32 boundary SEC(".data.boundary");

struct ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
};

/* Each CPU's ring. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__type(key, __u32);
	__array(values, struct ring);
} rings SEC(".maps");

static __always_inline struct thread *thread_in(__u32 slot)
{
	return slot ? bpf_map_lookup_elem(&threads, &slot) : NULL;
}

/* A thread's ledger keeps the time of its side, which stands still while the side is frozen. */
static __always_inline __u64 own_time(struct thread *t, __u64 time_ns)
{
	return may_slice ? time_ns - frozen_ns[SIDE_OF(t->record.role)] : time_ns;
}

static __always_inline void count_loss(enum loss loss, __u64 amount)
{
	struct cpu_state *cpu = only_value(&cpus);

	if (cpu)
		__sync_fetch_and_add(&cpu->lost[loss], amount);
}

static __always_inline void *own_ring(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&rings, &cpu);
}

/* How many of a ring's `parts` are in use. They are four, or a multiple of that. */
static __always_inline __u64 parts_filled(void *ring, const __u64 parts)
{
	return ring ? parts / 4 * bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) / ring_wakeup_bytes :
		      0;
}

/* A probe's wait for a shared ring's lock is not the workload's. Returns the setting before. */
static __always_inline bool hide_locks(struct thread *t, bool hidden)
{
	bool before = ONCE(t->at.locks_hidden);

	ONCE(t->at.locks_hidden) = hidden;
	return before;
}

/* A wakeup is an interrupt that the workload would pay for, so the recorder mostly polls. */
static __always_inline __u64 wakeup_for(void *ring, __u64 bytes)
{
	__u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);

	return used / ring_wakeup_bytes != (used + bytes + BPF_RINGBUF_HDR_SZ) / ring_wakeup_bytes ?
		       BPF_RB_FORCE_WAKEUP :
		       BPF_RB_NO_WAKEUP;
}

/* In an NMI the kernel gives up at once if another CPU has the ring's lock. */
#define for_each_try for (int try = 0; try < (rings_shared ? 8 : 1); try++)

/* `most_bytes` is a constant, to show the verifier that `bytes` stays within the record. */
static __always_inline bool send(void *record, __u64 bytes, const __u64 most_bytes)
{
	void *ring = own_ring();
	__u64 wakeup;

	if (!ring)
		return false;
	wakeup = wakeup_for(ring, bytes);
	barrier_var(bytes);
	if (bytes > most_bytes)
		return false;
	for_each_try
		if (!bpf_ringbuf_output(ring, record, bytes, wakeup))
			return true;
	return false;
}

#define send_or_count(record, bytes) \
	(send(record, bytes, sizeof(*(record))) ? (void)0 : count_loss(LOSS_RECORDS, 1))

#endif
