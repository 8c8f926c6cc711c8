#include "session/calibration/partner_loops.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "session/calibration/loop_process.h"

static int there[2], back[2];

static enum {
	RESTING,
	WANTED,
	ACTIVE
} volatile partner;
static volatile long partner_yields;

void make_pipes(void)
{
	must(pipe(there) | pipe(back));
}

static inline void exchange(int to, int from)
{
	char token = 0;

	if (write(to, &token, 1) != 1 || read(from, &token, 1) != 1)
		_exit(1);
}

int64_t run_pipe(long iterations)
{
	return TIMED(iterations, exchange(there[1], there[0]));
}

void visit_echo(void)
{
	exchange(there[1], back[0]);
}

int64_t run_ping_pong(long iterations)
{
	return TIMED(iterations, use_working_set(); exchange(there[1], back[0]));
}

static void *echo(void *unused)
{
	char token;

	join_ledger();
	while (read(there[0], &token, 1) == 1) {
		use_working_set();
		must(write(back[1], &token, 1));
	}
	return NULL;
}

static void start_thread(void *(*routine)(void *))
{
	pthread_t thread;

	must(-pthread_create(&thread, NULL, routine, NULL));
}

void start_echo_thread(void)
{
	make_pipes();
	start_thread(echo);
}

void start_echo_process(void)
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

/* At this hint an emulator runs its next CPU, as it must. A hypervisor might run a stranger. */
static void spin_once(void)
{
	if (loop_is_emulated)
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

void start_yielder(void)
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
int64_t run_switch(long iterations)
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
	CPU_SET(loop_setting.other_cpu, &cpus);
	must(sched_setaffinity(0, sizeof(cpus), &cpus));
	return serve_as_partner(spin_once);
}

void start_spinner(void)
{
	make_pipes();
	start_thread(spinner);
}

/* Dropping a page while another CPU runs this address space, less the same while none does. */
int64_t run_shootdown(long iterations)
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
