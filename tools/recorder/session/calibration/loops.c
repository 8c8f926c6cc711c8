#include "session/calibration/loops.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/messages.h"
#include "base/perf_events.h"
#include "probes/probes.h"

#define PAGE 4096
#define CACHE_LINE 64
#define BRANCHES_PER_PAGE 4
#define TRIES_PER_INTERRUPT 4

static struct setting setting;
static bool emulated;
static volatile char *working_set;
static int there[2], back[2];
static int timer;
static uint64_t timer_period_ns;
static double cycles_per_ns;

static enum {
	RESTING,
	WANTED,
	ACTIVE
} volatile partner;
static volatile long partner_yields;

static long must(long result)
{
	if (result < 0)
		_exit(1);
	return result;
}

static void join_ledger(void)
{
	must(setting.traced && !probes_adopt_self(ROLE_COMMAND, false) ? -1 : 0);
}

static char *fresh_pages(long count)
{
	char *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	must(pages == MAP_FAILED ? -1 : 0);
	/* Refused only by kernels that have no huge pages to begin with. */
	madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
	return pages;
}

/* Fill the TLB, the caches and the branch predictor, as a program between two syscalls does. */
static inline void work(void)
{
	if (!setting.pages)
		return;
	for (long page = 0; page < setting.pages; page++)
		working_set[page * PAGE + page * CACHE_LINE % PAGE];
	arch_run_branches(BRANCHES_PER_PAGE * setting.pages);
}

#define TIMED(iterations, body)                           \
	({                                                \
		int64_t start_ns = now_ns();              \
		for (long i = 0; i < (iterations); i++) { \
			body;                             \
		}                                         \
		now_ns() - start_ns;                      \
	})

static int64_t run_work(long iterations)
{
	return TIMED(iterations, work());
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
	return TIMED(iterations, work(); syscall(SYS_getppid));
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

/*
 * A nohz_full CPU hands a program's timers to a housekeeping CPU, but the timer of perf's cpu-clock
 * is pinned. With both user and kernel mode excluded, it takes no samples and is never throttled.
 */
static void make_timer(void)
{
	struct perf_event_attr cpu_clock = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = (emulated ? 1000 : 100) * MICROSECOND,
		.exclude_user = true,
		.exclude_kernel = true,
	};
	int64_t start_ns = now_ns();
	uint64_t start_cycles = arch_cycles();

	pause_ns(MILLISECOND);
	cycles_per_ns = (double)(arch_cycles() - start_cycles) / (now_ns() - start_ns);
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
	int64_t least_gap = (emulated ? 3000 : 400) * cycles_per_ns;

	/* Setting the period starts it anew. */
	must(ioctl(timer, PERF_EVENT_IOC_PERIOD, &timer_period_ns));
	for (int64_t before = arch_cycles(), now; before < due + wait; before = now) {
		now = arch_cycles();
		if (now > due && now - before > least_gap)
			return now - before < wait ? now - before : 0;
	}
	return 0;
}

static int64_t run_irq(long iterations)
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

static void make_pipes(void)
{
	must(pipe(there) | pipe(back));
}

static inline void exchange(int to, int from)
{
	char token = 0;

	if (write(to, &token, 1) != 1 || read(from, &token, 1) != 1)
		_exit(1);
}

static int64_t run_pipe(long iterations)
{
	return TIMED(iterations, exchange(there[1], there[0]));
}

static int64_t run_ping_pong(long iterations)
{
	return TIMED(iterations, work(); exchange(there[1], back[0]));
}

static void *echo(void *unused)
{
	char token;

	join_ledger();
	while (read(there[0], &token, 1) == 1) {
		work();
		must(write(back[1], &token, 1));
	}
	return NULL;
}

static void start_thread(void *(*routine)(void *))
{
	pthread_t thread;

	must(-pthread_create(&thread, NULL, routine, NULL));
}

static void start_echo_thread(void)
{
	make_pipes();
	start_thread(echo);
}

static void start_echo_process(void)
{
	make_pipes();
	if (must(fork()))
		return;
	close(there[1]);
	echo(NULL);
	_exit(0);
}

/* The partner sleeps on a pipe while it rests, and does `action` over and over while wanted. */
static void *serve_as_partner(void (*action)(void))
{
	char token;

	join_ledger();
	while (read(there[0], &token, 1) == 1) {
		partner = ACTIVE;
		while (partner == ACTIVE)
			action();
		must(write(back[1], &token, 1));
	}
	return NULL;
}

/* At this hint an emulator runs its next CPU, as it must here. A hypervisor might run a stranger.
 */
static void spin_once(void)
{
	if (emulated)
		arch_pause();
}

static void call_partner(void)
{
	partner = WANTED;
	must(write(there[1], "", 1));
	while (partner != ACTIVE) {
		sched_yield();
		spin_once();
	}
}

static void dismiss_partner(void)
{
	char token;

	partner = RESTING;
	must(read(back[0], &token, 1));
}

static void yield_once(void)
{
	partner_yields++;
	sched_yield();
}

static void *yielder(void *unused)
{
	return serve_as_partner(yield_once);
}

static void start_yielder(void)
{
	make_pipes();
	start_thread(yielder);
}

static long switches_so_far(void)
{
	struct rusage usage;

	must(getrusage(RUSAGE_SELF, &usage));
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* A yield that switches, less one that does not: the switch alone, without a wakeup. */
static int64_t run_switch(long iterations)
{
	double alone_ns = (double)TIMED(iterations, sched_yield()) / iterations;
	long switches, yields;
	int64_t paired_ns;

	call_partner();
	switches = -switches_so_far();
	yields = iterations - partner_yields;
	paired_ns = TIMED(iterations, sched_yield());
	yields += partner_yields;
	switches += switches_so_far();
	dismiss_partner();
	return (paired_ns - yields * alone_ns) * iterations / (switches ?: 1);
}

static void *spinner(void *unused)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(setting.other_cpu, &cpus);
	must(sched_setaffinity(0, sizeof(cpus), &cpus));
	return serve_as_partner(spin_once);
}

static void start_spinner(void)
{
	make_pipes();
	start_thread(spinner);
}

/* Dropping a page while another CPU runs this address space, less the same while none does. */
static int64_t run_shootdown(long iterations)
{
	volatile char *page = fresh_pages(1);
	int64_t time_ns[2];

	for (int shared = 0; shared < 2; shared++) {
		if (shared)
			call_partner();
		time_ns[shared] =
			TIMED(iterations, *page; must(madvise((char *)page, PAGE, MADV_DONTNEED)));
	}
	dismiss_partner();
	return time_ns[1] - time_ns[0];
}

/* Those whose error counts most come first. */
const struct loop loops[] = {
	{ "process_ping_pong", LOOP_TRACED | LOOP_WORKING_SET, start_echo_process, run_ping_pong },
	{ "null_syscall", LOOP_TRACED, NULL, run_null },
	{ "fault", LOOP_TRACED, NULL, run_fault },
	{ "thread_ping_pong", LOOP_TRACED, start_echo_thread, run_ping_pong },
	{ "pipe", LOOP_TRACED, make_pipes, run_pipe },
	{ "shootdown", LOOP_TRACED | LOOP_TWO_CPUS | LOOP_NET, start_spinner, run_shootdown },
	{ "irq", LOOP_TRACED | LOOP_PACED, make_timer, run_irq },
	{ "switch", LOOP_NET, start_yielder, run_switch },
	{ "syscall", LOOP_TRACED | LOOP_WORKING_SET, NULL, run_syscall },
	{ "store_load", 0, NULL, run_store_load },
	{ "indirect_call", 0, NULL, run_indirect_call },
	{ "work", LOOP_WORKING_SET, NULL, run_work },
};

const size_t loop_count = COUNT_OF(loops);

void loop_begin(const struct loop *loop, const struct setting *wanted)
{
	setting = *wanted;
	emulated = arch.is_emulated();
	working_set = fresh_pages(setting.pages + 1);
	for (long page = 0; page < setting.pages; page++)
		working_set[page * PAGE] = 1;
	if (loop->set_up)
		loop->set_up();
	join_ledger();
}
