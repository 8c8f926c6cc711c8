/*
 * kerntax.h: mark a program's ticks for `kerntax run --tick marker`. C99 or C++, nothing to link.
 *
 *	while (running) {
 *		kerntax_tick_begin();
 *		update();
 *		kerntax_tick_end();
 *	}
 *
 * kerntax_tick() ends the open tick and begins the next at the same instant. In C++,
 * `kerntax::Tick tick;` marks its scope. Each thread has ticks of its own.
 *
 * Without kerntax these calls do nothing. Under it, a thread's first call sets up, and later ones
 * make no syscall where the vDSO has a clock. Define KERNTAX_DISABLE to compile them away.
 */
#ifndef KERNTAX_H
#define KERNTAX_H

#if defined(__linux__) && defined(__GNUC__) && !defined(KERNTAX_DISABLE)

#include <errno.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

/* The protocol, which docs/reference/markers.md describes for other languages. */
#define KERNTAX_SOCKET_VARIABLE "KERNTAX_TICK_SOCKET"
#define KERNTAX_PROTOCOL 1

struct kerntax_greeting {
	uint32_t protocol;
	uint32_t capacity; /* entries in the log, a power of two */
};

struct kerntax_log_header {
	uint64_t claimed; /* entries handed out so far */
	uint64_t unused[7];
};

struct kerntax_entry {
	uint64_t start_ns;
	uint64_t end_ns;
	uint32_t tid;
	uint32_t sequence; /* the entry's number plus one; written last */
};

#ifdef __cplusplus
extern "C" {
#endif

/* Under names of our own, because strict -std=c99 hides these and their constants. */
extern long kerntax_syscall_(long, ...) __asm__("syscall");
extern int kerntax_clock_gettime_(int, void *) __asm__("clock_gettime");
#define KERNTAX_CLOCK_MONOTONIC_ 1
#define KERNTAX_MAP_POPULATE_ 0x8000

struct kerntax_process_ {
	int state;
	int fork_handled;
	uint32_t capacity;
	uint32_t *boundary;
	struct kerntax_log_header *log;
};

struct kerntax_thread_ {
	uint64_t start_ns;
	uint32_t tid;
};

enum {
	KERNTAX_UNTRIED_,
	KERNTAX_CONNECTING_,
	KERNTAX_ON_,
	KERNTAX_OFF_
};

/* Weak, so that every file that includes this header shares them. */
extern struct kerntax_process_ kerntax_process_1;
extern __thread struct kerntax_thread_ kerntax_thread_1;
__attribute__((weak)) struct kerntax_process_ kerntax_process_1;
__attribute__((weak)) __thread struct kerntax_thread_ kerntax_thread_1;

#ifdef __cplusplus
}
#endif

static inline size_t kerntax_log_bytes_(uint32_t capacity)
{
	return sizeof(struct kerntax_log_header) + capacity * sizeof(struct kerntax_entry);
}

/* Each process has its own log. A forked child gets one at its first tick. */
static inline void kerntax_after_fork_(void)
{
	kerntax_process_1.state = KERNTAX_UNTRIED_;
	kerntax_thread_1.start_ns = 0;
	kerntax_thread_1.tid = 0;
}

static inline int kerntax_receive_(int connection, struct kerntax_greeting *greeting, int fds[2])
{
	union {
		size_t alignment;
		char bytes[CMSG_SPACE(2 * sizeof(int))];
	} control;
	struct iovec data = { greeting, sizeof(*greeting) };
	struct msghdr message;
	ssize_t received;

	memset(&message, 0, sizeof(message));
	message.msg_iov = &data;
	message.msg_iovlen = 1;
	message.msg_control = &control;
	message.msg_controllen = sizeof(control);
	do
		received = recvmsg(connection, &message, 0);
	while (received < 0 && errno == EINTR);
	if (received != (ssize_t)sizeof(*greeting) || message.msg_controllen < sizeof(control))
		return 0;
	memcpy(fds, control.bytes + CMSG_LEN(0), 2 * sizeof(int));
	return 1;
}

static inline int kerntax_connect_(struct kerntax_process_ *process)
{
	const char *name = getenv(KERNTAX_SOCKET_VARIABLE);
	const int access = PROT_READ | PROT_WRITE, flags = MAP_SHARED | KERNTAX_MAP_POPULATE_;
	struct kerntax_greeting greeting;
	struct sockaddr_un address;
	int connection, greeted, fds[2];
	void *boundary, *entries;

	if (!name || strlen(name) >= sizeof(address.sun_path))
		return 0;
	memset(&address, 0, sizeof(address));
	address.sun_family = AF_UNIX;
	memcpy(address.sun_path + 1, name, strlen(name));
	connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (connection < 0)
		return 0;
	greeted =
		!connect(connection, (struct sockaddr *)&address,
			 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name))) &&
		kerntax_receive_(connection, &greeting, fds);
	close(connection);
	if (!greeted)
		return 0;
	boundary = mmap(NULL, sizeof(uint32_t), access, flags, fds[0], 0);
	entries = mmap(NULL, kerntax_log_bytes_(greeting.capacity), access, flags, fds[1], 0);
	close(fds[0]);
	close(fds[1]);
	if (greeting.protocol != KERNTAX_PROTOCOL || boundary == MAP_FAILED ||
	    entries == MAP_FAILED)
		return 0;
	process->capacity = greeting.capacity;
	process->boundary = (uint32_t *)boundary;
	process->log = (struct kerntax_log_header *)entries;
	return 1;
}

static inline int kerntax_ready_(void)
{
	struct kerntax_process_ *process = &kerntax_process_1;
	int state = __atomic_load_n(&process->state, __ATOMIC_ACQUIRE), saved_errno;

	if (state == KERNTAX_OFF_ || (state == KERNTAX_ON_ && kerntax_thread_1.tid))
		return state == KERNTAX_ON_;
	if (state == KERNTAX_UNTRIED_ && !getenv(KERNTAX_SOCKET_VARIABLE)) {
		__atomic_store_n(&process->state, KERNTAX_OFF_, __ATOMIC_RELEASE);
		return 0;
	}
	saved_errno = errno;
	/* Before connecting, or a child forked meanwhile would wait for a thread that it lacks. */
	if (!__atomic_load_n(&process->fork_handled, __ATOMIC_ACQUIRE) &&
	    !pthread_atfork(NULL, NULL, kerntax_after_fork_))
		__atomic_store_n(&process->fork_handled, 1, __ATOMIC_RELEASE);
	if (__sync_bool_compare_and_swap(&process->state, KERNTAX_UNTRIED_, KERNTAX_CONNECTING_))
		__atomic_store_n(&process->state,
				 kerntax_connect_(process) ? KERNTAX_ON_ : KERNTAX_OFF_,
				 __ATOMIC_RELEASE);
	while ((state = __atomic_load_n(&process->state, __ATOMIC_ACQUIRE)) == KERNTAX_CONNECTING_)
		kerntax_syscall_(SYS_sched_yield);
	if (state == KERNTAX_ON_) {
		long warm[2];

		/* The first read of the clock faults in the vDSO: not inside the first tick. */
		kerntax_clock_gettime_(KERNTAX_CLOCK_MONOTONIC_, warm);
		kerntax_thread_1.tid = (uint32_t)kerntax_syscall_(SYS_gettid);
	}
	errno = saved_errno;
	return state == KERNTAX_ON_;
}

/* End the open tick, if there is one, and begin another if `begin` is set. */
static inline void kerntax_mark_(int end, int begin)
{
	struct kerntax_process_ *process = &kerntax_process_1;
	struct kerntax_thread_ *thread;
	uint64_t now_ns;
	long now[2];

	if (!kerntax_ready_())
		return;
	thread = &kerntax_thread_1;
	/* On both sides of the clock, so that an interrupt in between is booked by its own time. */
	__atomic_fetch_add(process->boundary, 1, __ATOMIC_SEQ_CST);
	kerntax_clock_gettime_(KERNTAX_CLOCK_MONOTONIC_, now);
	__atomic_fetch_add(process->boundary, 1, __ATOMIC_SEQ_CST);
	now_ns = (uint64_t)now[0] * 1000000000u + (uint64_t)now[1];

	if (end && thread->start_ns) {
		uint64_t number = __atomic_fetch_add(&process->log->claimed, 1, __ATOMIC_SEQ_CST);
		struct kerntax_entry *entry = (struct kerntax_entry *)(process->log + 1) +
					      (number & (process->capacity - 1));

		entry->start_ns = thread->start_ns;
		entry->end_ns = now_ns;
		entry->tid = thread->tid;
		__atomic_store_n(&entry->sequence, (uint32_t)(number + 1), __ATOMIC_RELEASE);
	}
	thread->start_ns = begin ? now_ns : 0;
}

#else

static inline void kerntax_mark_(int end, int begin)
{
	(void)end;
	(void)begin;
}

#endif

/* Begin a tick on this thread. One that was left open is dropped. */
static inline void kerntax_tick_begin(void)
{
	kerntax_mark_(0, 1);
}

/* End this thread's tick. */
static inline void kerntax_tick_end(void)
{
	kerntax_mark_(1, 0);
}

/* End this thread's tick, if one is open, and begin the next. */
static inline void kerntax_tick(void)
{
	kerntax_mark_(1, 1);
}

#ifdef __cplusplus
namespace kerntax
{
/* A tick that lasts as long as this object. */
struct Tick {
	Tick()
	{
		kerntax_tick_begin();
	}
	~Tick()
	{
		kerntax_tick_end();
	}
	Tick(const Tick &) = delete;
	Tick &operator=(const Tick &) = delete;
};
} // namespace kerntax
#endif

#endif
