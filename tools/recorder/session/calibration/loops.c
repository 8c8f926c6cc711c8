#include "session/calibration/loops.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/messages.h"
#include "session/calibration/interrupt_loop.h"
#include "session/calibration/loop_process.h"
#include "session/calibration/partner_loops.h"

static int64_t run_work(long iterations)
{
	return TIMED(iterations, use_working_set());
}

/*
 * The whole span of this syscall is taken for the probes' cost, so it must do nothing. It returns a
 * constant and calls no function. getppid calls several, which takes 75 ns under Safe RET, and an
 * unknown number can be fatal under seccomp.
 */
static int64_t run_null(long iterations)
{
	return TIMED(iterations, syscall(SYS_sched_get_priority_max, SCHED_OTHER));
}

static int64_t run_syscall(long iterations)
{
	return TIMED(iterations, use_working_set(); syscall(SYS_getppid));
}

/* Reading maps the zero page: the least that a fault can do. */
static int64_t run_fault(long iterations)
{
	volatile char *pages = fresh_pages(iterations);
	int64_t time_ns = TIMED(iterations, pages[i * PAGE]);

	must(munmap((char *)pages, iterations * PAGE));
	return time_ns;
}

/* Each store's address is late, so without store bypass the load after it has to wait. */
static int64_t run_store_load(long iterations)
{
	static volatile unsigned long cells[128];
	unsigned long slow = 1, sum = 0;

	return TIMED(iterations, slow = (i + sum) * 0x9e3779b97f4a7c15UL * (i | 1);
		     cells[slow >> 58] = i; sum += cells[64 + i % 64]);
}

static void do_nothing(void)
{
}

/* A target that is always the same is predicted, unless STIBP turns that predictor off. */
static int64_t run_indirect_call(long iterations)
{
	static void (*volatile target)(void) = do_nothing;

	return TIMED(iterations, target());
}

/* Those whose error counts most come first. */
const struct loop loops[] = {
	{ "process_ping_pong", LOOP_TRACED | LOOP_WORKING_SET, start_echo_process, run_ping_pong },
	{ "null_syscall", LOOP_TRACED, NULL, run_null },
	{ "fault", LOOP_TRACED, NULL, run_fault },
	{ "thread_ping_pong", LOOP_TRACED, start_echo_thread, run_ping_pong },
	{ "pipe", 0, make_pipes, run_pipe },
	{ "shootdown", LOOP_TRACED | LOOP_TWO_CPUS | LOOP_NET, start_spinner, run_shootdown },
	{ "irq", LOOP_TRACED | LOOP_PACED, make_timer, run_irq },
	{ "switch", LOOP_NET, start_yielder, run_switch },
	{ "syscall", LOOP_TRACED | LOOP_WORKING_SET, NULL, run_syscall },
	{ "store_load", 0, NULL, run_store_load },
	{ "indirect_call", 0, NULL, run_indirect_call },
	{ "work", LOOP_WORKING_SET, NULL, run_work },
};

const size_t loop_count = COUNT_OF(loops);
