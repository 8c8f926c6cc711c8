/*
 * planted ACTION 0|1: the same work, without or with one extra cost. It prints the nanoseconds that
 * its own clock gave that part, which is the truth that the attribution is held to.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "actions.h"

#define TIMED(clock, ...)                                    \
	do {                                                 \
		long start_ns = clock_ns(clock);             \
		__VA_ARGS__;                                 \
		printf("%ld\n", clock_ns(clock) - start_ns); \
	} while (0)
#define ON_CPU(...) TIMED(CLOCK_PROCESS_CPUTIME_ID, __VA_ARGS__)

static void user(long planted)
{
	ON_CPU(compute(planted * 20000000));
}

static void entry(long planted)
{
	ON_CPU(null_syscalls(planted * 100000));
}

/* Each of these does next to nothing, and none does more than getppid. */
static void trivial_syscalls(long planted)
{
	static const long numbers[] = { SYS_getppid, SYS_getpid, SYS_getuid, SYS_umask };

	ON_CPU(for (long i = 0; i < planted * 40000; i++) syscall(numbers[i / 100 % 4], 0));
}

/* As many reads, but each of them longer. */
static void costlier_syscall(long planted)
{
	static char buffer[1 << 16];
	int random = must(open("/dev/urandom", O_RDONLY));

	memset(buffer, 1, sizeof(buffer));
	ON_CPU(for (int i = 0; i < 200; i++)
		       must(read(random, buffer, planted ? sizeof(buffer) : 1)));
}

static void fault(long planted)
{
	volatile char *pages = fresh_pages(30000);

	ON_CPU(for (long i = 0; i < planted * 30000; i++) pages[i * PAGE]);
}

/* Interrupts, timed as the gaps that a reader of the clock sees. Both sides arm as many timers. */
static void irq(long planted)
{
	long gaps_ns = 0, spacing_ns = 100000;
	int timers[100];

	for (int i = 0; i < 100; i++)
		timers[i] = must(timerfd_create(CLOCK_MONOTONIC, 0));
	for (int batch = 0; batch < 10; batch++) {
		long first_ns = clock_ns(CLOCK_MONOTONIC) + MILLISECOND, now_ns, gap_ns = 0;

		for (int i = 0; i < 100; i++) {
			long at_ns = first_ns + i * spacing_ns + !planted * 60000 * MILLISECOND;
			struct itimerspec at = { .it_value = { at_ns / 1000000000,
							       at_ns % 1000000000 } };

			must(timerfd_settime(timers[i], TFD_TIMER_ABSTIME, &at, NULL));
		}
		for (now_ns = clock_ns(CLOCK_MONOTONIC); now_ns < first_ns + 100 * spacing_ns;) {
			gap_ns = -now_ns;
			gap_ns += now_ns = clock_ns(CLOCK_MONOTONIC);
			/* A longer one is a preemption. */
			gaps_ns += gap_ns > 500 && gap_ns < spacing_ns ? gap_ns : 0;
		}
	}
	printf("%ld\n", gaps_ns);
}

/* A socket's filter runs in the net_rx softirq. This one drops each packet, at length or at once.
 */
static void softirq(long planted)
{
	static struct sock_filter rules[301];
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	int receiver = must(socket(AF_INET, SOCK_DGRAM, 0)), length = 0;
	int sender = must(socket(AF_INET, SOCK_DGRAM, 0));
	socklen_t size = sizeof(address);

	/* Each of these has the kernel parse the packet's headers. */
	while (planted && length < 300)
		rules[length++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
							       SKF_AD_OFF + SKF_AD_PAY_OFFSET);
	rules[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0);
	must(setsockopt(receiver, SOL_SOCKET, SO_ATTACH_FILTER,
			&(struct sock_fprog){ length, rules }, sizeof(struct sock_fprog)));
	must(bind(receiver, &address, size));
	must(getsockname(receiver, &address, &size));
	must(connect(sender, &address, size));
	ON_CPU(for (int i = 0; i < 5000; i++) must(write(sender, "", 1)));
}

static void *yield(void *count)
{
	for (long i = 0; i < (long)count; i++)
		sched_yield();
	return NULL;
}

/* As many yields on one CPU, by two threads in turn or by one after the other. */
static void thread_switch(long planted)
{
	ON_CPU(pthread_t other = start_thread(yield, 10000); if (!planted) join(other);
	       yield((void *)10000); if (planted) join(other));
}

static cpu_set_t allowed;
static volatile long *laps;

static void *spin_elsewhere(void *unused)
{
	move_to(&allowed, 1);
	while (laps[1] >= 0)
		laps[0]++;
	return NULL;
}

/* Drop pages while the next CPU runs a thread of ours, or else another process. */
static void shootdown(long planted)
{
	volatile char *page = fresh_pages(1);
	long time_ns = 0;

	laps = (long *)must(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0));
	must(sched_getaffinity(0, sizeof(allowed), &allowed));
	if (planted)
		start_thread(spin_elsewhere, 0);
	else if (!must(fork()))
		_exit(!!spin_elsewhere(NULL));
	move_to(&allowed, 0);
	for (int i = 0; i < 5000; i++) {
		long start_ns, took_ns;

		*page;
		for (long seen = *laps; seen == *laps;)
			;
		start_ns = clock_ns(CLOCK_MONOTONIC);
		must(madvise((char *)page, PAGE, MADV_DONTNEED));
		took_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
		time_ns += took_ns < MILLISECOND / 2 ? took_ns : 0; /* or it was preempted */
	}
	laps[1] = -1;
	wait(NULL);
	printf("%ld\n", time_ns);
}

static void blocked(long planted)
{
	TIMED(CLOCK_MONOTONIC, sleep_ms(planted ? 80 : 1));
}

/* Stand in the queue of our one CPU for as long as a rival runs there. */
static void runqueue(long planted)
{
	pid_t rival = must(fork());
	clockid_t rivals_clock;

	if (!rival) {
		must(prctl(PR_SET_NAME, "rival"));
		compute(planted * 100000000000);
		_exit(0);
	}
	must(-clock_getcpuclockid(rival, &rivals_clock));
	TIMED(rivals_clock, compute(40000000));
	kill(rival, SIGKILL);
	must(wait(NULL));
}

static const struct action actions[] = {
	{ "user", user },
	{ "entry", entry },
	{ "trivial", trivial_syscalls },
	{ "syscall", costlier_syscall },
	{ "fault", fault },
	{ "irq", irq },
	{ "softirq", softirq },
	{ "switch", thread_switch },
	{ "tlb", shootdown },
	{ "blocked", blocked },
	{ "runqueue", runqueue },
	{},
};

int main(int argc, char **argv)
{
	chosen(actions, argc, argv)->run(number_argument(argc, argv, 2, "ACTION 0|1"));
	return 0;
}
