#include "session/calibration/everyday_loops.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/messages.h"
#include "session/calibration/library_code.h"
#include "session/calibration/loop_process.h"
#include "session/calibration/partner_loops.h"
#include "session/calibration/timing.h"

#define ROUNDS 9
#define TRAINING_PASSES 3

static int sockets[2], poller;

static void open_sockets(void)
{
	struct epoll_event readable = { .events = EPOLLIN };

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	poller = must(epoll_create1(0));
	must(epoll_ctl(poller, EPOLL_CTL_ADD, sockets[1], &readable));
}

/* What a small server asks of the kernel for one request. The analysis counts on seven calls. */
static void serve_request(void)
{
	static char message[128];
	struct epoll_event event;
	struct stat status;
	int file;

	must(send(sockets[0], message, sizeof(message), 0));
	must(epoll_wait(poller, &event, 1, 0));
	must(recv(sockets[1], message, sizeof(message), 0));
	file = must(open("/dev/null", O_RDWR));
	must(fstat(file, &status));
	must(write(file, message, sizeof(message)));
	must(close(file));
}

static int64_t run_calls(long iterations)
{
	return TIMED(iterations, serve_request());
}

static int64_t run_library(long iterations)
{
	return TIMED(iterations, run_library_code());
}

/* Not by the clock: without a vDSO, reading that would itself enter the kernel. */
static int64_t cycles_of(void (*code)(void))
{
	uint64_t start = arch_cycles();

	code();
	return arch_cycles() - start;
}

/*
 * How much longer `code` takes straight after `event` than straight after itself. The two are timed
 * within a millisecond, so that they meet the machine at one speed.
 */
static int64_t time_refill(long iterations, void (*event)(void), void (*code)(void))
{
	int64_t start_ns = now_ns(), extra_cycles = 0;
	uint64_t start_cycles = arch_cycles();

	for (int pass = 0; pass < TRAINING_PASSES; pass++)
		code();
	for (long pass = 0; pass < iterations; pass++)
		extra_cycles -= cycles_of(code);
	for (long pass = 0; pass < iterations; pass++) {
		event();
		extra_cycles += cycles_of(code);
	}
	return (double)extra_cycles / (arch_cycles() - start_cycles) * (now_ns() - start_ns);
}

static void enter_kernel(void)
{
	must(syscall(SYS_sched_get_priority_max, SCHED_OTHER));
}

static void start_echo_and_open_sockets(void)
{
	start_echo_process();
	open_sockets();
}

static int64_t run_calls_refill(long iterations)
{
	return time_refill(iterations, visit_echo, serve_request);
}

static int64_t run_library_refill(long iterations)
{
	return time_refill(iterations, visit_echo, run_library_code);
}

static int64_t run_library_entry_refill(long iterations)
{
	return time_refill(iterations, enter_kernel, run_library_code);
}

static void measure(const struct calibration *c)
{
	static const struct loop everyday[] = {
		{ "calls", LOOP_LONG, open_sockets, run_calls },
		{ "calls_refill", LOOP_LONG | LOOP_NET, start_echo_and_open_sockets,
		  run_calls_refill },
		{ "library", LOOP_LONG, NULL, run_library },
		{ "library_refill", LOOP_LONG | LOOP_NET, start_echo_process, run_library_refill },
		{ "library_entry_refill", LOOP_LONG | LOOP_NET, NULL, run_library_entry_refill },
	};

	for (size_t i = 0; i < COUNT_OF(everyday); i++)
		timing_measure(c, &everyday[i], (struct setting){});
}

const struct calibration_group everyday_loops = { "everyday", ROUNDS, 0.1, measure, NULL };
