/* The command line. */
#ifndef KERNTAX_OPTIONS_H
#define KERNTAX_OPTIONS_H

#include <sched.h>
#include <stdint.h>

#include "accounts.h"
#include "meters/events.h"
#include "modes.h"
#include "rows.h"

enum pass {
	PASS_BARE,
	PASS_TICKS, /* only the probe that marks ticks */
	PASS_LEDGER,
	PASS_COUNTERS, /* apart from the bare pass, because they make switches dearer */
	PASS_SAMPLE,
	PASS_TAX,
	PASS_OFFCPU,
	PASS_COUNT,
};

#define IN(pass) (1U << (pass))
/* Beside a pass: only the hooks that it has for any workload. */
#define CALIBRATING IN(PASS_COUNT)
#define TRACED_PASSES (IN(PASS_TICKS) | IN(PASS_LEDGER) | STACK_PASSES)
#define STACK_PASSES (IN(PASS_SAMPLE) | IN(PASS_TAX) | IN(PASS_OFFCPU))

extern const char *const pass_names[PASS_COUNT];

enum tick_type {
	TICK_NONE,
	TICK_MARKER,
	TICK_LOG,
	TICK_SYSCALL,
	TICK_UPROBE,
	TICK_USDT,
};

struct tick_source {
	enum tick_type type;
	const char *text;
	char *file;	/* the log, or the binary */
	char *provider; /* of a USDT probe */
	char *name;	/* of the syscall, function or USDT probe */
};

struct options {
	char **arguments; /* the whole command line, to say how to repeat the run */
	const char *output;
	char **command;
	char *program; /* the command's executable */
	const char *server;
	const char *ready;
	const char *prepare;
	const char *background;
	const char *label;
	const char *workload;

	struct target target;
	char *cgroup; /* its folder */
	int64_t duration_ns;
	bool alternate;

	struct mode *modes;
	int mode_count;
	bool modes_named; /* by --mode */
	unsigned int passes;
	int runs; /* 0: as many as fit */
	int warmup;
	double ops;
	const char *ops_pattern;
	int64_t cooldown_ns;
	int64_t timeout_ns;

	const char *powercap;
	const char *counter_list;
	struct events counters;

	struct tick_source tick;
	int64_t resolution_ns;
	int frequency;
	bool perf_sampler;
	bool calibrate;
	uint32_t buffer_bytes;
	uint32_t max_threads;

	const char *cpu_list;
	const char *server_cpu_list;
	const char *background_cpu_list;
	cpu_set_t own_cpus; /* that the recorder was allowed at its start */
	cpu_set_t cpus;
	cpu_set_t server_cpus;
	cpu_set_t background_cpus;
	struct account user;
	struct account owner;

	bool progress_lines;
	bool list_features;
	bool check_only;
};

void options_parse(struct options *options, int argc, char **argv);

#endif
