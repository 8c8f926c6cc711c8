#include "session/calibration/timing.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/messages.h"
#include "base/order.h"
#include "base/signals.h"
#include "probes/probes.h"
#include "probes/state_names.h"
#include "session/calibration/loop_process.h"
#include "workload/mode_entry.h"

#define CHUNKS 5
#define CHUNK_NS (500 * MICROSECOND)
#define PACED_ITERATIONS 12

struct timing {
	double each_ns;
	long iterations; /* all of them, as the ledger saw them */
};

/* What a loop's process is to do, and what it leaves for the recorder. */
struct chunks {
	const struct loop *loop;
	struct setting setting;
	int64_t times_ns[CHUNKS];
	long iterations; /* in each chunk */
	long all_iterations;
};

static struct cell totals[KIND_COUNT];

/*
 * Joining the ledger, reading a clock and exiting are not part of a loop. They are few, but each
 * takes ten times as long as a null syscall, whose mean span is the price of a probe.
 */
static bool is_overhead(uint64_t key)
{
	uint32_t name = KEY_NAME(key);

	return KEY_KIND(key) == KIND_SYSCALL &&
	       (name == SYSCALL_UNKNOWN || name == SYS_clock_gettime || name == SYS_exit_group);
}

void timing_take_record(const void *record, size_t bytes)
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

static void time_chunks(const struct loop *loop, int pages, struct chunks *chunks)
{
	int64_t chunk_ns = arch.is_emulated() ? 4 * CHUNK_NS : CHUNK_NS;
	/* A few passes over a large working set already fill a chunk. */
	long fewest = pages || loop->flags & LOOP_LONG ? 4 : 16, total = 0;
	long iterations = loop->flags & LOOP_PACED ? PACED_ITERATIONS : fewest;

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
		chunks->times_ns[i] = loop->run(iterations);
	chunks->iterations = iterations;
	chunks->all_iterations = total + CHUNKS * iterations;
}

/*
 * The median of the chunks that were not preempted. On a busy CPU most of a ping-pong's are, as
 * each of its switches lets a rival in. That adds a time slice, which is longer than a chunk.
 */
static struct timing timing_of(const struct loop *loop, struct chunks *chunks)
{
	int64_t *times_ns = chunks->times_ns;
	int kept = CHUNKS;

	qsort(times_ns, CHUNKS, sizeof(*times_ns), by_int64);
	while (!(loop->flags & (LOOP_NET | LOOP_PACED)) && times_ns[kept - 1] > 2 * times_ns[0])
		kept--;
	return (struct timing){ (double)times_ns[(kept - 1) / 2] / (chunks->iterations ?: 1),
				chunks->all_iterations };
}

void timing_in_child(const struct calibration *c, const struct mode *mode, void (*work)(void *),
		     void *data, size_t bytes)
{
	void *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct speculation seen;
	cpu_set_t cpus;
	pid_t child;

	check(shared == MAP_FAILED ? -1 : 0, "map memory");
	CPU_ZERO(&cpus);
	CPU_SET(c->choice.cpu, &cpus);
	child = check(fork(), "fork");
	if (!child) {
		if (setpgid(0, 0) || prctl(PR_SET_PDEATHSIG, SIGKILL) ||
		    sched_setaffinity(0, sizeof(cpus), &cpus) || !mode_enter(mode, &seen))
			_exit(1);
		work(memcpy(shared, data, bytes));
		_exit(0);
	}
	check(TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)), "wait for a calibration loop");
	/* Its partner process, if it had one, is now our child: we are a subreaper here. */
	while (TEMP_FAILURE_RETRY(waitpid(-child, NULL, 0)) > 0)
		;
	memcpy(data, shared, bytes);
	munmap(shared, bytes);
	fail_if_interrupted();
}

static void run_loop(void *data)
{
	struct chunks *chunks = data;

	/* The clock has a page to fault in, which the ledger must not take for the loop's. */
	chunks->times_ns[0] = now_ns();
	loop_begin(chunks->loop, &chunks->setting);
	time_chunks(chunks->loop, chunks->setting.pages, chunks);
}

static struct timing time_loop(const struct calibration *c, const struct mode *mode,
			       const struct loop *loop, struct setting setting)
{
	struct chunks chunks = { .loop = loop, .setting = setting };

	timing_in_child(c, mode, run_loop, &chunks, sizeof(chunks));
	if (!chunks.all_iterations)
		fail(FAILED, "the calibration loop '%s' failed in mode %s: try --no-calibration",
		     loop->name, mode->name);
	return timing_of(loop, &chunks);
}

void timing_measure(const struct calibration *c, const struct loop *loop, struct setting setting)
{
	setting.other_cpu = c->choice.other_cpu;
	if (loop->flags & LOOP_TWO_CPUS && setting.other_cpu < 0)
		return;
	for (int i = 0; i < c->mode_count; i++) {
		const struct mode *mode = &c->modes[(i + c->round) % c->mode_count];
		struct timing timing = time_loop(c, mode, loop, setting);

		if (setting.traced)
			probes_settle();
		/* Its time is that of one interrupt, and the ledger has seen more than were timed.
		 */
		if (loop->flags & LOOP_PACED && totals[KIND_IRQ].count)
			timing.iterations = totals[KIND_IRQ].count;
		lines_add(c, mode,
			  json_pack("{ss si sb sf sI so}", "loop", loop->name, "pages",
				    setting.pages, "traced", setting.traced, "each_ns",
				    timing.each_ns, "iterations", (json_int_t)timing.iterations,
				    "ledger", take_totals()));
	}
}
