#include "session/calibration/replicas.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/arch.h"
#include "arch/replicas.h"
#include "base/clock.h"
#include "base/messages.h"
#include "base/order.h"
#include "session/calibration/loop_process.h"
#include "session/calibration/timing.h"

/*
 * A replica adds a few percent to a syscall, and a machine's speed wanders by more than that. So
 * the loops with and without it take turns every few microseconds, and the median turn counts.
 */
#define TURNS 63
#define REPEATS 12
#define EMULATED_REPEATS 2
#define CYCLES 25600

/* What the instructions cost depends on what they have to wait for. */
static const struct place {
	const char *name;
	bool after;
	bool in_pipe; /* a write to a pipe and a read from it, and not null syscalls */
} places[] = {
	{ "before null_syscall", false, false },
	{ "before pipe", false, true },
	{ "after pipe", true, true },
};

struct timings {
	double added_ns[MOST_REPLICAS][COUNT_OF(places)];
	double cycle_ns;
	long syscalls; /* in each of the timings; 0 until all of them are made */
};

static int64_t median(int64_t values[TURNS])
{
	qsort(values, TURNS, sizeof(*values), by_int64);
	return values[TURNS / 2];
}

static int64_t counts_of(syscall_loop *loop, const struct raw_syscall calls[2], long repeats)
{
	/* Once beforehand, so that neither loop pays for coming after the other. */
	bool warm = loop(calls, 1);
	int64_t start = arch_cycles();

	if (!warm || !loop(calls, repeats))
		_exit(1);
	return arch_cycles() - start;
}

static int64_t added_counts(syscall_loop *with, const struct raw_syscall calls[2], long repeats)
{
	int64_t added[TURNS];

	for (int turn = 0; turn < TURNS; turn++) {
		added[turn] = counts_of(with, calls, repeats);
		added[turn] -= counts_of(arch_plain_syscalls, calls, repeats);
	}
	return median(added);
}

static double counts_per_cycle(void)
{
	int64_t counts[TURNS];

	for (int turn = 0; turn < TURNS; turn++) {
		counts[turn] = -arch_cycles();
		arch_spend_cycles(CYCLES);
		counts[turn] += arch_cycles();
	}
	return (double)median(counts) / CYCLES;
}

static void time_replicas(void *data)
{
	struct raw_syscall null = { SYS_sched_get_priority_max, { SCHED_OTHER } };
	long repeats = arch.is_emulated() ? EMULATED_REPEATS : REPEATS;
	struct raw_syscall nulls[2] = { null, null }, through_pipe[2];
	double count_ns = 1 / time_cycles_per_ns();
	struct timings *timings = data;
	char message[64] = "";
	int ends[2];

	if (pipe(ends))
		_exit(1);
	through_pipe[0] =
		(struct raw_syscall){ SYS_write, { ends[1], (long)message, sizeof(message) } };
	through_pipe[1] =
		(struct raw_syscall){ SYS_read, { ends[0], (long)message, sizeof(message) } };
	for (size_t i = 0; i < replica_count; i++) {
		for (size_t j = 0; j < COUNT_OF(places); j++) {
			const struct place *place = &places[j];
			syscall_loop *with = place->after ? replicas[i].after : replicas[i].before;
			int64_t added =
				added_counts(with, place->in_pipe ? through_pipe : nulls, repeats);

			timings->added_ns[i][j] = added * count_ns / (2 * repeats);
		}
	}
	timings->cycle_ns = counts_per_cycle() * count_ns;
	timings->syscalls = TURNS * 2 * repeats;
}

static void add_line(const struct calibration *c, const struct mode *mode, const char *loop,
		     double each_ns, long iterations)
{
	lines_add(c, mode,
		  json_pack("{ss si sb sf sI s{}}", "loop", loop, "pages", 0, "traced", false,
			    "each_ns", each_ns, "iterations", (json_int_t)iterations, "ledger"));
}

static void measure_in(const struct calibration *c, const struct mode *mode)
{
	struct timings timings = {};

	timing_in_child(c, mode, time_replicas, &timings, sizeof(timings));
	/* A shadow stack refuses some of them. The analysis then falls back on published prices. */
	if (!timings.syscalls)
		return;
	for (size_t i = 0; i < replica_count; i++) {
		for (size_t j = 0; j < COUNT_OF(places); j++) {
			auto_free char *name = text_of("%s %s", replicas[i].name, places[j].name);

			add_line(c, mode, name, timings.added_ns[i][j], timings.syscalls);
		}
	}
	add_line(c, mode, "cycle", timings.cycle_ns, TURNS * CYCLES);
}

static void measure(const struct calibration *c)
{
	for (int i = 0; i < c->mode_count; i++)
		measure_in(c, &c->modes[i]);
}

const struct calibration_group replica_group = { "replicas", 7, 0.1, measure, NULL };
