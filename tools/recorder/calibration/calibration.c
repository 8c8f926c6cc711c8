#include "calibration.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "loops.h"
#include "machine.h"
#include "messages.h"
#include "probes/probes.h"
#include "recording/manifest.h"
#include "recording/records.h"
#include "recording/state_names.h"
#include "recording/store.h"
#include "signals.h"

#define CHUNKS 5
#define CHUNK_NS (500 * MICROSECOND)
#define PACED_ITERATIONS 12
#define WORKING_SET_PERIOD 4 /* in rounds: these loops are many, and only bound an estimate */

static const int working_set_pages[] = { 16, 64, 256, 1024, 4096 };

struct timing {
	double each_ns;
	long iterations; /* all of them, as the ledger saw them */
};

static struct cell totals[KIND_COUNT];

/* Joining the ledger and exiting are not part of a loop. */
static bool is_overhead(uint64_t key)
{
	uint32_t name = KEY_NAME(key);

	return KEY_KIND(key) == KIND_SYSCALL && (name == SYSCALL_UNKNOWN || name == SYS_exit_group);
}

static void add_to_totals(const void *record, size_t bytes)
{
	const struct block_header *header = record;
	const struct cell *cells = (const struct cell *)(header + 1);

	for (size_t i = 0; header->type == RECORD_BLOCK && i < cells_in(bytes); i++) {
		struct cell *total = &totals[KEY_KIND(cells[i].key)];

		if (is_overhead(cells[i].key))
			continue;
		total->probes += cells[i].probes;
		if (KEY_KIND(cells[i].key) == KIND_TLB && KEY_NAME(cells[i].key) != TLB_SHOOTDOWN)
			continue;
		total->amount += cells[i].amount;
		total->count += cells[i].count;
	}
}

static json_t *take_totals(void)
{
	json_t *kinds = json_object();

	for (int kind = 0; kind < KIND_COUNT; kind++) {
		if (totals[kind].count || totals[kind].amount)
			json_object_set_new(kinds, kind_names[kind],
					    json_pack("{si sI si}", "count", totals[kind].count,
						      "time_ns", (json_int_t)totals[kind].amount,
						      "probes", totals[kind].probes));
		totals[kind] = (struct cell){};
	}
	return kinds;
}

static int by_value(const void *a, const void *b)
{
	return (*(int64_t *)a > *(int64_t *)b) - (*(int64_t *)a < *(int64_t *)b);
}

/* The median of several chunks, which an interrupt or a preemption does not move. */
static struct timing time_loop(const struct loop *loop, int pages)
{
	int64_t chunk_ns = machine_is_emulated() ? 4 * CHUNK_NS : CHUNK_NS, times_ns[CHUNKS];
	/* A few passes over a large working set already fill a chunk. */
	long iterations = loop->flags & LOOP_PACED ? PACED_ITERATIONS : pages ? 4 : 16, total = 0;

	/* By CPU time, which a preemption does not stretch. The first call meets cold code. */
	for (int tries = 0; !(loop->flags & LOOP_PACED); tries++) {
		int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		loop->run(iterations);
		total += iterations;
		if (tries && clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns > chunk_ns / 2)
			break;
		iterations *= 2;
	}
	for (int i = 0; i < CHUNKS; i++)
		times_ns[i] = loop->run(iterations);
	qsort(times_ns, CHUNKS, sizeof(*times_ns), by_value);
	return (struct timing){ (double)times_ns[CHUNKS / 2] / iterations,
				total + CHUNKS * iterations };
}

static int last_cpu(const cpu_set_t *cpus, int except)
{
	int cpu = CPU_SETSIZE - 1;

	while (cpu >= 0 && (!CPU_ISSET(cpu, cpus) || cpu == except))
		cpu--;
	return cpu;
}

static struct timing time_in_child(const struct loop *loop, const struct mode *mode, int cpu,
				   const struct setting *setting)
{
	struct timing result, *shared = mmap(NULL, sizeof(result), PROT_READ | PROT_WRITE,
					     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct speculation seen;
	cpu_set_t cpus;
	pid_t child;

	check(shared == MAP_FAILED ? -1 : 0, "map memory");
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	child = check(fork(), "fork");
	if (!child) {
		if (setpgid(0, 0) || prctl(PR_SET_PDEATHSIG, SIGKILL) ||
		    sched_setaffinity(0, sizeof(cpus), &cpus) || !mode_enter(mode, &seen))
			_exit(1);
		loop_begin(loop, setting);
		*shared = time_loop(loop, setting->pages);
		_exit(0);
	}
	check(TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)), "wait for a calibration loop");
	/* Its partner process, if it had one, is now our child: we are a subreaper here. */
	while (TEMP_FAILURE_RETRY(waitpid(-child, NULL, 0)) > 0)
		;
	result = *shared;
	munmap(shared, sizeof(result));
	fail_if_interrupted();
	if (!result.iterations)
		fail(FAILED, "the calibration loop '%s' failed in mode %s: try --no-calibration",
		     loop->name, mode->name);
	return result;
}

static void measure(const struct options *o, const struct loop *loop, struct setting setting,
		    int round)
{
	int cpu = last_cpu(&o->cpus, -1);

	setting.other_cpu = last_cpu(CPU_COUNT(&o->cpus) > 1 ? &o->cpus : &o->own_cpus, cpu);
	if (loop->flags & LOOP_TWO_CPUS && setting.other_cpu < 0)
		return;
	for (int i = 0; i < o->mode_count; i++) {
		const struct mode *mode = &o->modes[(i + round) % o->mode_count];
		struct timing timing = time_in_child(loop, mode, cpu, &setting);

		if (setting.traced)
			probes_settle();
		store_append_json(
			STREAM_CALIBRATION,
			json_pack("{ss si ss si sb sf sI so}", "mode", mode->name, "round", round,
				  "loop", loop->name, "pages", setting.pages, "traced",
				  setting.traced, "each_ns", timing.each_ns, "iterations",
				  (json_int_t)timing.iterations, "ledger", take_totals()));
	}
}

static void measure_all(const struct options *o, bool traced, bool backwards, int round)
{
	json_auto_t *lost = json_object();

	if (traced)
		probes_attach(IN(PASS_LEDGER) | CALIBRATING, add_to_totals);
	for (size_t i = 0; i < loop_count; i++) {
		const struct loop *loop = &loops[backwards ? loop_count - 1 - i : i];

		if (!traced || loop->flags & LOOP_TRACED)
			measure(o, loop, (struct setting){ .traced = traced }, round);
	}
	if (traced)
		probes_detach(lost);
	if (json_object_get(lost, "events") || json_object_get(lost, "spans"))
		manifest_warn(
			"calibration-lost",
			"the calibration overran its buffer, so the probes' cost and the causes "
			"are not to be trusted: record again with a larger --buffer");
}

static void measure_working_sets(const struct options *o, int round)
{
	for (size_t size = 0; size < COUNT_OF(working_set_pages); size++)
		for (const struct loop *loop = loops; loop < loops + loop_count; loop++)
			if (loop->flags & LOOP_WORKING_SET)
				measure(o, loop,
					(struct setting){ .pages = working_set_pages[size] },
					round);
}

void calibration_round(const struct options *o, int round)
{
	check(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the calibration's processes");
	/* Mirrored, so that the loops that matter most meet their twins before the noise changes.
	 */
	measure_all(o, round % 2, true, round);
	measure_all(o, !(round % 2), false, round);
	if (round % WORKING_SET_PERIOD == 0 && round < LEAST_CALIBRATION_ROUNDS)
		measure_working_sets(o, round);
	check(prctl(PR_SET_CHILD_SUBREAPER, 0), "stop adopting processes");
	store_sync();
}
