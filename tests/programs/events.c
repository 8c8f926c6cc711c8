/* events ACTION COUNT: cause a known number of events, in ways that trip up a tracer. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "actions.h"

static char *self;

static void *call_in_thread(void *count)
{
	null_syscalls((long)count);
	return NULL;
}

/* 3 x count */
static void threads(long count)
{
	pthread_t first = start_thread(call_in_thread, count);
	pthread_t second = start_thread(call_in_thread, count);

	null_syscalls(count);
	join(first);
	join(second);
}

/* 4 x count, in a child, a grandchild and so on */
static void forks(long count)
{
	must(fork());
	must(fork());
	null_syscalls(count);
	while (wait(NULL) > 0)
		;
}

static void *exec_self(void *count)
{
	char text[32];

	null_syscalls((long)count);
	snprintf(text, sizeof(text), "%ld", (long)count);
	must(execl(self, self, "syscalls", text, NULL));
	return NULL;
}

/* 3 x count: the leader, then another thread before and after its exec */
static void exec_from_thread(long count)
{
	null_syscalls(count);
	join(start_thread(exec_self, count));
}

static void call_in_handler(int signal)
{
	null_syscalls(1);
}

static void signals(long count)
{
	pid_t pid = getpid();

	signal(SIGUSR1, call_in_handler);
	while (count--)
		must(kill(pid, SIGUSR1));
}

/* `count` denied calls of getuid, each followed by an allowed one of getppid */
static void seccomp(long count)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getuid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }));
	while (count--) {
		if (syscall(SYS_getuid) != -1)
			errx(1, "getuid was not denied");
		null_syscalls(1);
	}
}

/* `count` calls, each through filters that take microseconds and then allow it */
static void slow_filter(long count)
{
	static struct sock_filter rules[BPF_MAXINSNS];

	/* A verdict that may depend on an argument is not cached. */
	rules[0] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
						offsetof(struct seccomp_data, args));
	for (int i = 1; i < BPF_MAXINSNS - 1; i++)
		rules[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 1009);
	rules[BPF_MAXINSNS - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	for (int i = 0; i < 7; i++)
		must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			   &(struct sock_fprog){ BPF_MAXINSNS, rules }));
	null_syscalls(count);
}

/* One call through those filters, and then user code */
static void filtered_compute(long iterations)
{
	slow_filter(1);
	compute(iterations);
}

#ifdef __x86_64__
/* The 32-bit getppid, from a 64-bit program. */
static void int80(long count)
{
	while (count--) {
		long number = 64;

		__asm__ volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
	}
}
#endif

static sigjmp_buf after_fault;

static void leave_handler(int signal)
{
	compute(100000);
	siglongjmp(after_fault, 1);
}

static void failed_faults(long count)
{
	volatile char *forbidden = fresh_pages(1);
	static volatile long left;

	must(mprotect((char *)forbidden, PAGE, PROT_NONE));
	must(sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = leave_handler }, NULL));
	left = count;
	sigsetjmp(after_fault, 1);
	if (left--)
		*forbidden = 1;
}

/* Pages of a file in the working folder that are not in memory. */
static void major_faults(long count)
{
	int fd = must(open("pages", O_RDWR | O_CREAT | O_TRUNC, 0600));
	char *page = strcpy(fresh_pages(1), "x");
	volatile char *pages;

	for (long i = 0; i < count; i++)
		must(write(fd, page, PAGE));
	must(fsync(fd));
	must(-posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	pages = (char *)must(mmap(NULL, count * PAGE, PROT_READ, MAP_SHARED, fd, 0));
	must(madvise((char *)pages, count * PAGE, MADV_RANDOM));
	for (long i = 0; i < count; i++)
		pages[i * PAGE];
}

/* `count` syscalls and faults, under a timer that fires every STORM_NS (50 us). */
static void storm(long count)
{
	struct perf_event_attr timer = { .size = sizeof(timer),
					 .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = atol(getenv("STORM_NS") ?: "50000") };
	volatile char *pages = fresh_pages(count + 1);

	must(syscall(SYS_perf_event_open, &timer, 0, -1, -1, 0));
	while (count--) {
		null_syscalls(1);
		pages[count * PAGE];
	}
}

/* `count` calls, of which the recorder reads none but the last as they happen */
static void unread(long count)
{
	pause_recorder(1);
	null_syscalls(count - 1);
	pause_recorder(0);
	null_syscalls(1);
	sleep_ms(200);
}

static void sleeps(long count)
{
	while (count--)
		sleep_ms(1);
}

static void sleeping_read(long milliseconds)
{
	int ends[2];
	char byte;

	must(pipe(ends));
	if (!must(fork())) {
		must(prctl(PR_SET_NAME, "late-writer"));
		sleep_ms(milliseconds);
		_exit(write(ends[1], "", 1) != 1);
	}
	must(read(ends[0], &byte, 1));
	must(wait(NULL));
}

static cpu_set_t allowed;
static volatile long laps = 0, done = 0;

/* An emulator gives the other CPU its turn. */
static void spin_hint(void)
{
#ifdef __aarch64__
	__asm__ volatile("yield");
#else
	__builtin_ia32_pause();
#endif
}

static void *spin_elsewhere(void *unused)
{
	move_to(&allowed, 1);
	while (!done) {
		laps++;
		spin_hint();
	}
	return NULL;
}

static void shootdowns(long count)
{
	pthread_t spinner;

	must(sched_getaffinity(0, sizeof(allowed), &allowed));
	spinner = start_thread(spin_elsewhere, 0);
	move_to(&allowed, 0);
	while (count--) {
		char *page = fresh_pages(1);

		*page = 1;
		/* Only a CPU that is running the other thread right now needs the interrupt. */
		for (long seen = laps; seen == laps;)
			spin_hint();
		must(munmap(page, PAGE));
	}
	done = 1;
	join(spinner);
}

static void *send_until_done(void *unused)
{
	struct sockaddr_in own = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = must(socket(AF_INET, SOCK_DGRAM, 0));
	socklen_t length = sizeof(own);
	char byte = 0;

	must(bind(fd, (struct sockaddr *)&own, length));
	must(getsockname(fd, (struct sockaddr *)&own, &length));
	must(connect(fd, (struct sockaddr *)&own, length));
	while (!done) {
		must(send(fd, &byte, 1, 0));
		must(recv(fd, &byte, 1, 0));
	}
	return NULL;
}

static void *call_until_done(void *unused)
{
	while (!done)
		syscall(SYS_getuid);
	return NULL;
}

/*
 * `count` times, preempt threads that are mostly in probes and softirqs, and then make one call of
 * getppid and one of getcwd, which faults in the kernel. For one CPU.
 */
static void preempts(long count)
{
	pthread_t sender = start_thread(send_until_done, 0);
	pthread_t caller = start_thread(call_until_done, 0);
	char *pages = fresh_pages(count + 1);

	must(prctl(PR_SET_NAME, "preempter"));
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	while (count--) {
		sleep_ms(1);
		null_syscalls(1);
		must(syscall(SYS_getcwd, pages + count * PAGE, PAGE));
	}
	done = 1;
	join(sender);
	join(caller);
}

static pthread_barrier_t everyone;

static void *meet(void *unused)
{
	null_syscalls(1);
	pthread_barrier_wait(&everyone);
	return NULL;
}

/* `count` threads, all alive at once, with one call each */
static void many_threads(long count)
{
	pthread_t *all = calloc(count, sizeof(*all));

	must(-pthread_barrier_init(&everyone, NULL, count));
	for (long i = 0; i < count; i++)
		all[i] = start_thread(meet, 0);
	while (count--)
		join(all[count]);
}

/* `count` processes, one after another, with one call each */
static void many_processes(long count)
{
	while (count--) {
		if (!must(fork())) {
			null_syscalls(1);
			_exit(0);
		}
		must(wait(NULL));
	}
}

/* Processes with 0 to `count` different syscalls, and then a fault with a TLB flush inside it. */
static void many_states(long count)
{
	volatile char *shared = fresh_pages(1);

	*shared = 1;
	do {
		if (!must(fork())) {
			for (long unused = 600; unused < 600 + count; unused++)
				syscall(unused);
			*shared = 2;
			_exit(0);
		}
		must(wait(NULL));
	} while (count--);
}

static const struct action actions[] = {
	{ "syscalls", null_syscalls },
	{ "faults", touch_fresh_pages },
	{ "compute", compute },
	{ "threads", threads },
	{ "forks", forks },
	{ "exec_from_thread", exec_from_thread },
	{ "signals", signals },
	{ "seccomp", seccomp },
	{ "slow_filter", slow_filter },
	{ "filtered_compute", filtered_compute },
	{ "preempts", preempts },
#ifdef __x86_64__
	{ "int80", int80 },
#endif
	{ "failed_faults", failed_faults },
	{ "major_faults", major_faults },
	{ "storm", storm },
	{ "unread", unread },
	{ "sleeps", sleeps },
	{ "sleeping_read", sleeping_read },
	{ "shootdowns", shootdowns },
	{ "many_threads", many_threads },
	{ "many_processes", many_processes },
	{ "many_states", many_states },
	{},
};

int main(int argc, char **argv)
{
	self = argv[0];
	chosen(actions, argc, argv)->run(number_argument(argc, argv, 2, "ACTION COUNT"));
	return 0;
}
