/* The rows of a recording's binary streams: see docs/reference/recording-format.md. */
#ifndef KERNTAX_FORMAT_H
#define KERNTAX_FORMAT_H

#include <stdint.h>

#define FORMAT_VERSION 1
#define FORMAT_VERSION_WITH_SLICES 2

struct ledger_row {
	int64_t start_ns;
	int64_t end_ns;
	int64_t time_ns;
	uint32_t thread;
	uint32_t name;
	uint32_t other;
	uint32_t count;
	uint32_t probes;
	uint32_t pages;
	uint16_t cpu;
	uint8_t kind;
	uint8_t flags;
	uint32_t unused;
};

struct thread_row {
	int64_t start_ns;
	int64_t end_ns;
	uint32_t thread;
	uint32_t pid;
	uint32_t tid;
	uint32_t own_tid;
	uint32_t name;
	uint32_t process;
	uint8_t role;
	uint8_t speculation;
	uint16_t unused;
	uint32_t cgroup;
};

struct tick_row {
	int64_t start_ns;
	int64_t end_ns;
	uint32_t thread; /* 0 from a marker, which knows only its tid */
	uint32_t own_tid;
};

struct sample_row {
	int64_t time_ns;
	int64_t weight;
	uint32_t stack;
	uint32_t own_tid;
	uint32_t leaf_offset;
	uint32_t name;
	uint16_t cpu;
	uint8_t role;
	uint8_t flags;
	uint8_t kind;
	uint8_t unused[3];
};

enum frame_kind {
	FRAME_PROCESS,
	FRAME_USER,
	FRAME_KERNEL,
};

/* Stacks form a tree. Row 0 is its root, and every other row comes after its parent. */
struct stack_row {
	uint32_t parent;
	uint32_t name;
	uint32_t module;
	uint32_t kind;
};

#endif
