#include "session/calibration/interrupt_loop.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/perf_events.h"
#include "session/calibration/loop_process.h"

#define TRIES_PER_INTERRUPT 4

static int timer;
static uint64_t timer_period_ns;
static double cycles_per_ns;

/*
 * A nohz_full CPU hands a program's timers to a housekeeping CPU, but the timer of perf's cpu-clock
 * is pinned. With both user and kernel mode excluded, it takes no samples and is never throttled.
 */
void make_timer(void)
{
	struct perf_event_attr cpu_clock = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = (loop_is_emulated ? 1000 : 100) * MICROSECOND,
		.exclude_user = true,
		.exclude_kernel = true,
	};

	cycles_per_ns = time_cycles_per_ns();
	timer_period_ns = cpu_clock.sample_period;
	timer = must(open_perf_event(&cpu_clock, -1, must(sched_getcpu())));
}

/*
 * A spinning reader of cycles sees an interrupt as a gap; the clock would not do, because without
 * a vDSO each reading is a gap itself. Returns the gap in cycles, or 0 after a preemption.
 */
static int64_t time_one_interrupt(void)
{
	int64_t wait = timer_period_ns * cycles_per_ns, due = arch_cycles() + wait;
	int64_t least_gap = (loop_is_emulated ? 3000 : 400) * cycles_per_ns;

	/* Setting the period starts it anew. */
	must(ioctl(timer, PERF_EVENT_IOC_PERIOD, &timer_period_ns));
	for (int64_t before = arch_cycles(), now; before < due + wait; before = now) {
		now = arch_cycles();
		if (now > due && now - before > least_gap)
			return now - before < wait ? now - before : 0;
	}
	return 0;
}

int64_t run_irq(long iterations)
{
	int64_t gaps = 0;
	long seen = 0;

	for (long tries = 0; seen < iterations && tries < TRIES_PER_INTERRUPT * iterations;
	     tries++) {
		int64_t gap = time_one_interrupt();

		gaps += gap;
		seen += gap > 0;
	}
	return gaps / cycles_per_ns * iterations / (seen ?: 1);
}
