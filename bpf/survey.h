/* What the survey's BPF programs and the recorder both read. */
#ifndef KERNTAX_SURVEY_SHARED_H
#define KERNTAX_SURVEY_SHARED_H

#include <linux/types.h>

/* When a syscall is harmless. One that has no rule never is. */
enum rule {
	RULE_NONE,
	RULE_ALWAYS,
	RULE_CLOCK,	    /* always, but it counts as a reading of the clock */
	RULE_TRANSFER,	    /* always, but a freeze may make it move fewer bytes */
	RULE_READ_OR_WRITE, /* the same, unless the file is a regular one */
	RULE_EXEC,
	RULE_OPEN,
	RULE_OPENAT,
	RULE_FCNTL,
	RULE_IOCTL,
	RULE_FADVISE,
	RULE_MMAP,
	RULE_FUTEX,
	RULE_POLL,
	RULE_EPOLL,
	RULE_SELECT,
	RULE_SOCKET,
	RULE_BIND,
	RULE_LISTEN,
	RULE_CONNECT,
	RULE_SENDTO,
	RULE_SENDMSG,
	RULE_SLEEP, /* never, like the rest, but with words of its own */
	RULE_CHANGE,
	RULE_LOCK,
};

enum hazard {
	HAZARD_NONE,
	HAZARD_SYSCALL,
	HAZARD_WRITE,
	HAZARD_CHANGE,
	HAZARD_LOCK,
	HAZARD_DEVICE,
	HAZARD_PROCESS_LIST,
	HAZARD_SLEEP,
	HAZARD_TIMEOUT,
	HAZARD_ADDRESS,
	HAZARD_PEER,
	HAZARD_SIGNAL,
	HAZARD_ESCAPE,
	HAZARD_UNSEEN,
};

struct findings {
	__u32 hazard; /* the first one */
	__u32 syscall;
	char file[64];
	__u32 may_be_cut_short; /* one transfer was long enough for that */
	__u64 transferred_bytes;
	__u64 clock_syscalls;
	__u64 outside_wait_ns; /* of all threads, in sleeps that none of them ended */
	__u64 wakeups;	       /* of one thread by another */
};

/* A process has used the vDSO's data for the first time. */
struct clock_reader {
	__u64 vdso;
	__u32 pid;
};

#endif
