#include "loops.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <x86intrin.h>

#include "clock.h"
#include "machine.h"
#include "messages.h"
#include "probes/probes.h"

#define PAGE 4096
#define CACHE_LINE 64
#define BRANCHES_PER_PAGE 4
#define MAX_TIMERS 16

static struct setting setting;
static bool emulated;
static volatile char *working_set;
static int there[2], back[2];
static int timers[MAX_TIMERS];
static double cycles_per_ns;

static enum {
	RESTING,
	WANTED,
	ACTIVE
} volatile partner;
static volatile long partner_yields;

/*
 * A chain of 16384 taken branches, 8 bytes apart; entering it later makes it shorter. They are
 * conditional, as most of a program's are: the decoder alone can correct a forgotten plain jump.
 */
extern const char end_of_branches[];
void run_branches(const char *first);
__asm__(".pushsection .text\n"
	"run_branches: xor %eax, %eax\njmp *%rdi\n.balign 64\n"
	".rept 16384\njz 1f\n.balign 8\n1:\n.endr\n"
	"end_of_branches: ret\n.popsection");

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
	run_branches(end_of_branches - 8L * BRANCHES_PER_PAGE * setting.pages);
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

static void make_timers(void)
{
	int64_t start_ns = now_ns();
	uint64_t start_tsc = __rdtsc();

	for (int i = 0; i < MAX_TIMERS; i++)
		timers[i] = must(timerfd_create(CLOCK_MONOTONIC, 0));
	pause_ns(MILLISECOND);
	cycles_per_ns = (double)(__rdtsc() - start_tsc) / (now_ns() - start_ns);
}

/*
 * Timers that nobody waits for only interrupt. A spinning reader of the TSC sees them as gaps; the
 * clock would not do, because without a vDSO each reading is a gap itself.
 */
static int64_t run_irq(long iterations)
{
	int64_t spacing_ns = (emulated ? 1000 : 100) * MICROSECOND;
	int64_t first_ns = now_ns() + (iterations / 4 + 1) * spacing_ns;
	int64_t tsc, last_tsc, gaps = 0, least_gap = (emulated ? 3000 : 400) * cycles_per_ns;

	for (long i = 0; i < iterations; i++)
		must(timerfd_settime(
			timers[i % MAX_TIMERS], TFD_TIMER_ABSTIME,
			&(struct itimerspec){ .it_value = timespec_of(first_ns + i * spacing_ns) },
			NULL));
	last_tsc = __rdtsc() + (first_ns + iterations * spacing_ns - now_ns()) * cycles_per_ns;
	for (tsc = __rdtsc(); tsc < last_tsc;) {
		int64_t before = tsc;

		tsc = __rdtsc();
		gaps += tsc - before > least_gap ? tsc - before : 0;
	}
	return gaps / cycles_per_ns;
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

/* At a PAUSE an emulator runs its next CPU, as it must here. A hypervisor might run a stranger. */
static void spin_once(void)
{
	if (emulated)
		_mm_pause();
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
	{ "syscall", LOOP_TRACED | LOOP_WORKING_SET, NULL, run_syscall },
	{ "fault", LOOP_TRACED, NULL, run_fault },
	{ "thread_ping_pong", LOOP_TRACED, start_echo_thread, run_ping_pong },
	{ "pipe", LOOP_TRACED, make_pipes, run_pipe },
	{ "shootdown", LOOP_TRACED | LOOP_TWO_CPUS, start_spinner, run_shootdown },
	{ "irq", LOOP_TRACED | LOOP_PACED, make_timers, run_irq },
	{ "switch", 0, start_yielder, run_switch },
	{ "store_load", 0, NULL, run_store_load },
	{ "work", LOOP_WORKING_SET, NULL, run_work },
};

const size_t loop_count = COUNT_OF(loops);

void loop_begin(const struct loop *loop, const struct setting *wanted)
{
	setting = *wanted;
	emulated = machine_is_emulated();
	working_set = fresh_pages(setting.pages + 1);
	for (long page = 0; page < setting.pages; page++)
		working_set[page * PAGE] = 1;
	if (loop->set_up)
		loop->set_up();
	join_ledger();
}
