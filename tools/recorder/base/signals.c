#include "base/signals.h"

#include <signal.h>

#include "base/messages.h"

static volatile sig_atomic_t interrupted;

static void note(int number)
{
	interrupted = 1;
}

void signals_init(void)
{
	const struct sigaction action = { .sa_handler = note, .sa_flags = SA_RESTART };

	if (sigaction(SIGINT, &action, NULL) || sigaction(SIGTERM, &action, NULL) ||
	    signal(SIGPIPE, SIG_IGN) == SIG_ERR || signal(SIGXFSZ, SIG_IGN) == SIG_ERR ||
	    signal(SIGCHLD, SIG_DFL) == SIG_ERR)
		check(-1, "handle signals");
}

bool was_interrupted(void)
{
	return interrupted;
}

void fail_if_interrupted(void)
{
	if (interrupted)
		fail(FAILED, "interrupted. The finished runs are kept, and marked incomplete");
}
