/*
 * A mangled name can refer back to its own parts, so a few hundred bytes can take libiberty for
 * ever, with or without output. Its callback interface keeps its state on the stack, which lets us
 * jump out of it when the output is full or a timer fires.
 */
#include "symbols/demangling.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "base/clock.h"
#include "base/messages.h"

/* The demangler recurses, and its stack use grows with the name. */
#define MAX_MANGLED_BYTES 1024
#define MAX_CPU_NS (50 * MILLISECOND)
/* After this many names have run out of time, none is demangled. */
#define MAX_TIMEOUTS 100

enum ending {
	RETURNED,
	FULL,
	TIMED_OUT
};

static char plain[MAX_NAME_BYTES];
static size_t plain_bytes;
static sigjmp_buf escape;
static volatile sig_atomic_t demangling;

static void append(const char *text, size_t bytes, void *unused)
{
	size_t room = sizeof(plain) - plain_bytes;

	if (!bytes) /* and then `text` may be NULL */
		return;
	memcpy(plain + plain_bytes, text, bytes < room ? bytes : room);
	plain_bytes += bytes < room ? bytes : room;
	if (bytes > room)
		siglongjmp(escape, FULL);
}

static void on_timer(int number)
{
	if (demangling)
		siglongjmp(escape, TIMED_OUT);
}

/* On this thread's CPU time, so that a busy machine costs no name. 0 stops it. */
static void set_timer(int64_t time_ns)
{
	static timer_t timer;
	static bool made;

	if (!made) {
		struct sigaction action = { .sa_handler = on_timer,
					    .sa_flags = SA_NODEFER | SA_RESTART };
		struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
					  .sigev_signo = SIGVTALRM };

		event._sigev_un._tid = gettid();
		check(sigaction(SIGVTALRM, &action, NULL), "handle a timer");
		check(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer), "make a timer");
		made = true;
	}
	check(timer_settime(timer, 0, &(struct itimerspec){ .it_value = timespec_of(time_ns) },
			    NULL),
	      "set a timer");
}

/* Rust first, because its old names are also valid C++ names. */
static bool in_any_language(const char *name)
{
	plain_bytes = 0;
	if (rust_demangle_callback(name, DMGL_AUTO, append, NULL))
		return true;
	plain_bytes = 0;
	return cplus_demangle_v3_callback(name, DMGL_AUTO, append, NULL);
}

static bool within_limits(const char *name)
{
	static int timeouts;
	volatile bool known = false;

	if (timeouts == MAX_TIMEOUTS)
		return false;
	switch (sigsetjmp(escape, 0)) {
	case RETURNED:
		set_timer(MAX_CPU_NS);
		demangling = true;
		known = in_any_language(name);
		break;
	case FULL:
		known = true;
		break;
	default:
		timeouts++;
	}
	demangling = false;
	set_timer(0);
	return known;
}

char *demangled(const char *name)
{
	/* What follows an @ is a symbol version. */
	size_t length = strcspn(name, "@");
	auto_free char *bare = allocated(strndup(name, length));

	if (*name != '_' || length >= MAX_MANGLED_BYTES || !within_limits(bare))
		return text_of("%.*s", MAX_NAME_BYTES, name);
	return text_of("%.*s%.*s", (int)plain_bytes, plain, (int)(MAX_NAME_BYTES - plain_bytes),
		       name + length);
}
