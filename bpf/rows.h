/* What the BPF programs and the recorder both read: settings, and the records in the rings. */
#ifndef KERNTAX_ROWS_H
#define KERNTAX_ROWS_H

#include <linux/types.h>

#include "generated/kinds.h"

#define KIND_IS(kind, trait) (KINDS_##trait >> (kind)&1)

#define FLAG_FROM_USER 1 /* a fault or interrupt that crossed from user mode */
#define FLAG_FULL_FLUSH 2
#define FLAG_IN_SECCOMP 4 /* a timer interrupt in a filter; the recording has it in `other` */
#define FLAG_TO_USER 8	  /* a VM exit that goes on to user space; that is in `other` too */
#define FLAG_UNDECIDED FLAG_IN_SECCOMP /* on a VM exit: that is not known yet */

/* Syscall names are their numbers. */
#define SYSCALL_UNKNOWN 0x3ff
#define SYSCALL_COMPAT 0x400 /* in the 32-bit ABI */

enum fault_name {
	FAULT_MINOR,
	FAULT_MAJOR,
	FAULT_OTHER,
};

enum switch_name {
	SWITCH_MM,
	SWITCH_THREAD,
	SWITCH_OUT,
	SWITCH_SCHEDULE, /* the scheduler's time before and after the switch itself */
};

/* TLB names are the kernel's flush reasons, and one of ours for the interrupt. */
#define TLB_REASON_SWITCH 0
#define TLB_REASON_IPI_SENT 4
#define TLB_SHOOTDOWN 0xff

enum runqueue_name {
	RUNQUEUE_WOKEN,
	RUNQUEUE_PREEMPTED,
};

/* Blocked names are the syscall that slept, or one of these. */
#define BLOCKED_IN_FAULT 0x800
#define BLOCKED_ELSEWHERE 0x801
#define BLOCKED_IN_EXIT 0x802

/* A VM exit's name is the place of its EXIT_REASON() in `exit_reasons`, which is never 0. */
#define EXIT_NAMES 512
#define EXIT_UNREPORTED EXIT_NAMES
#define EXIT_REASON(table, reason) (1ULL << 63 | (__u64)(table) << 32 | (reason))
#define EXIT_TABLE(reason) ((__u32)((reason) >> 32 & 0x7fffffff))

/* A VM exit's `other`. */
enum exit_part {
	EXIT_IN_KERNEL,
	EXIT_HANDLER,  /* its time in user code */
	EXIT_TO_ENTRY, /* all the time up to the next entry, which other cells have too */
};

/*
 * A state is a kind, flags and a name in 20 bits. A cell's key adds the CPU and `other`: the
 * actor for irq, runqueue and blocked, and the surrounding state for switch and tlb.
 */
#define STATE(kind, flags, name) ((__u32)(kind) << 16 | (__u32)(flags) << 12 | (name))
#define KEY(state, cpu, other) ((__u64)(other) << 32 | (__u64)(cpu) << 20 | (state))
#define KEY_NAME(key) ((__u32)(0xfff & (key)))
#define KEY_FLAGS(key) ((__u32)(0xf & (key) >> 12))
#define KEY_KIND(key) ((__u32)(0xf & (key) >> 16))
#define KEY_CPU(key) ((__u32)(0xfff & (key) >> 20))
#define KEY_OTHER(key) ((__u32)((key) >> 32))
#define MAX_CPUS 4096
_Static_assert(KIND_COUNT <= 16, "a state has four bits for its kind");

/* An actor is whoever interrupted, woke or displaced a thread. */
#define ACTOR_NONE 0
#define ACTOR_IDLE 1
#define ACTOR_SAMPLER 2		 /* the timer interrupt of our own sampler */
#define ACTOR_VECTOR 0x100	 /* plus the vector's number */
#define ACTOR_SOFTIRQ 0x200	 /* plus the softirq's number */
#define ACTOR_NAMED 0x80000000U	 /* plus a hash; the `actors` map has the text */
#define ACTOR_DEVICE 0x40000000U /* with ACTOR_NAMED: an interrupt handler, not a task */

struct actor_name {
	__u64 words[4];
};

enum role {
	ROLE_COMMAND,
	ROLE_SERVER,
};

/* Runs that take turns in slices are traced together. A role then also says whose thread it is. */
#define MAX_SIDES 16
#define ROLE_ON_SIDE(role, side) ((role) | (side) << 1)
#define ROLE_OF(role) ((role)&1)
#define SIDE_OF(role) ((role) >> 1 & (MAX_SIDES - 1))

enum loss {
	LOSS_EVENTS,   /* counted in rows that did not fit in the ring */
	LOSS_SPANS,    /* rows that did not fit and held only time */
	LOSS_RECORDS,  /* samples, ticks and thread descriptions that did not fit */
	LOSS_THREADS,  /* threads beyond --max-threads */
	LOSS_DEFERRED, /* events beyond what one interrupted probe can hold back */
	LOSS_NAMES,    /* failed updates of the `actors` map */
	LOSS_SWITCHES, /* stretches in which a thread ran without our having seen it arrive */
	LOSS_TOTALS,   /* waits for locks, and work items, that did not fit in their tables */
	LOSS_COUNT,
};

#define KNOWN_ACTORS 256
#define KNOWN_SLOTS 256

/* A work item of the workload's that a kworker has begun. */
struct running_work {
	__u64 item;
	__u64 function;
	int side;
};

struct cpu_state {
	__u32 slot;	   /* of the running thread; 0 if it is not traced */
	__u32 detour_slot; /* in its place, if the thread runs only for the freezer's sake */
	__u32 irq;	   /* the actor of the interrupt being handled */
	__u64 irq_start_ns;
	__u32 irq_flushes;
	__u32 softirq;	    /* the actor of the softirq being handled */
	__u64 softirq_task; /* the address of the task that it runs in */
	__u64 task;	    /* the address of the task that the last switch we saw brought in */
	__u64 task_since_ns;
	__u32 flush_taken;
	__u32 shootdowns_sent; /* by traced threads */
	__u64 worker; /* the address of the running task, if it is in the middle of `work` */
	__u64 work_since_ns;
	struct running_work work;
	__u64 lost[LOSS_COUNT];
	__u32 known_actors[KNOWN_ACTORS];
	__u32 known_slots[KNOWN_SLOTS];
};

enum record_type {
	RECORD_BLOCK,
	RECORD_THREAD,
	RECORD_SAMPLE,
	RECORD_TICK,
	RECORD_STACK_PIECE,
	RECORD_KVM, /* a module was loaded or a guest began, so more hooks may be due */
};

struct cell {
	__u64 key;
	__u64 amount; /* nanoseconds; pages for a flush reason */
	__u32 count;
	__u32 probes; /* how many probes' worth of our own cost `amount` holds */
};

struct block_header {
	__u16 type;
	__u16 side;
	__u32 thread;
	__u64 start_ns;
	__u64 end_ns;
};

#define BLOCK_CELLS 48

/* One thread's totals over a stretch of time within one tick. Only the used cells are sent. */
struct block {
	struct block_header header;
	struct cell cells[BLOCK_CELLS];
};

#define SPECULATION_SSBD 1
#define SPECULATION_IBPB 2
#define COMM_BYTES 16

struct thread_record {
	__u32 type;
	__u32 thread; /* unique in the recording, unlike a tid */
	__u64 start_ns;
	__u64 end_ns;
	__u64 cgroup_id;
	__u32 pid; /* in the recorder's PID namespace */
	__u32 tid;
	__u32 own_tid; /* in the thread's own namespace, when it started */
	__u8 role;
	__u8 speculation;
	char comm[COMM_BYTES];
	char process[COMM_BYTES];
};

/* The numbers are part of the recording format. */
#define SAMPLE_KERNEL 1	       /* taken in kernel mode */
#define SAMPLE_AFTER_SYSCALL 2 /* on the first user instruction after a syscall */
#define SAMPLE_AFTER_FAULT 4   /* on an instruction that is restarted after a fault */
#define SAMPLE_CUT_SHORT 8     /* the user stack does not reach its root */
/* One instruction past where a return or an indirect branch went, or two: see arch/landing.h. */
#define SAMPLE_AFTER_RETURN 0x10
#define SAMPLE_AFTER_BRANCH 0x20
#define SAMPLE_ONE_FURTHER 0x40
#define SAMPLE_EXAMINED 0x80 /* in a stored sample: those three were looked for */
/* Never stored: after the kernel leaf come two words from the top of its stack, not callers. */
#define SAMPLE_STACK_WORDS 0x80

#define KERNEL_FRAMES 64
#define USER_FRAMES 127 /* that the kernel finds by frame pointers */
#define USER_REGISTERS 32

#define CODE_BEFORE 32
#define STACK_BELOW 16
#define STACK_ABOVE 16

/* Around a sampled instruction. What could not be read is zero. */
struct surroundings {
	__u8 code[CODE_BEFORE + 4];
	__u32 pointed_at; /* bit N: a register has the address N bytes before the instruction */
	/* Only in user mode: the stack, and the code that the word just below its top points at. */
	__u64 stack[STACK_BELOW + STACK_ABOVE];
	__u8 code_returned_to[8];
};

/* What unwinding needs of a thread in user mode, besides its stack. None of it is stored. */
struct user_context {
	__u64 registers[USER_REGISTERS]; /* by DWARF's numbers */
	__u64 process_stack;		 /* the stack pointer with which the process started */
	__u8 before_top_word[8];	 /* the code before the top word or link register */
	__u8 code[7];			 /* from one byte before the next instruction */
	__u8 is_32_bit;
};

#define PIECE_BYTES 4096
#define MAX_STACK_PIECES 128
#define PARKED_PIECES 8
#define PARKED_THREADS 512

/* A user stack's part of one page. It belongs to the sample that has its slot and time. */
struct stack_piece {
	__u32 type;
	__u32 slot;
	__u64 time_ns;
	__u64 address;
	__u64 size;
	__u8 bytes[PIECE_BYTES];
};

/* Only the used addresses are sent. In the sample pass, the surroundings follow them. */
struct sample_record {
	__u32 type;
	__u32 state; /* in the tax and offcpu passes, what the stack led to */
	__u64 time_ns;
	__u64 weight;
	__u32 pid;
	__u32 own_tid;
	__u16 cpu;
	__u8 role;
	__u8 flags;
	__u16 kernel_frames;
	__u16 user_frames;
	__u32 syscall; /* with kernel frames: the syscall or guest that they are in, or 0 */
	__u32 slot;
	__u32 parked_pieces;
	char process[COMM_BYTES];
	struct user_context context;		      /* if there are user frames */
	__u64 addresses[KERNEL_FRAMES + USER_FRAMES]; /* kernel then user, each leaf first */
	struct surroundings room;
};

struct tick_record {
	__u32 type;
	__u32 thread;
	__u64 start_ns;
	__u64 end_ns;
	__u32 own_tid;
};

enum attachment_type {
	ATTACH_NONE,
	ATTACH_PIDS,   /* and their descendants */
	ATTACH_CGROUP, /* and those below it */
	ATTACH_ALL,
};

#define MAX_ATTACHED_PIDS 8

/* What the recorder attaches to. */
struct attachment {
	__u32 type;
	__u32 recorder_pid;
	__u32 pids[MAX_ATTACHED_PIDS];
	__u64 cgroup_id;
};

#endif
