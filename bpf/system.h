/* What the probes on locks and work items add up, and the recorder reads after a run. */
#ifndef KERNTAX_SYSTEM_H
#define KERNTAX_SYSTEM_H

#include <linux/types.h>

#define MAX_TOTALS 2048
#define SYMBOL_BYTES 128

/* The flags of contention_begin, from the kernel's include/trace/events/lock.h. */
#define LOCK_SPIN 0x1
#define LOCK_READ 0x2
#define LOCK_WRITE 0x4
#define LOCK_RT 0x8
#define LOCK_PERCPU 0x10
#define LOCK_MUTEX 0x20

/* Locks that have no symbol, and are known by where they lie. */
enum known_lock {
	KNOWN_NONE,
	KNOWN_MMAP,
	KNOWN_SIGNALS,
	KNOWN_RUN_QUEUE,
};

struct total_key {
	__u64 function; /* a work item's, or the one that wanted a lock; 0 if unknown */
	__u64 lock;	/* only if it has a symbol */
	__u32 lock_flags;
	__u16 known_lock;
	__u16 side;
};

struct total {
	__u64 count;
	__u64 time_ns;
};

struct address_range {
	__u64 start;
	__u64 end;
};

#endif
