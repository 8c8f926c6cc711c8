/*
 * A worker prepares as a suite's server, whose start is no part of a run, and does its work when
 * ask_worker says so. They meet at a socket in the working directory. The ml suite has one too.
 */
#ifndef KERNTAX_WORKER_H
#define KERNTAX_WORKER_H

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "workload.h"

#define WORK 'w'
#define DONE "done"

static const struct sockaddr_un worker_address = { AF_UNIX, "worker.socket" };

/* A text that lasts until the next. */
#define complaint(...)                                       \
	({                                                   \
		static char text_[512];                      \
		snprintf(text_, sizeof(text_), __VA_ARGS__); \
		text_;                                       \
	})

/* `work` returns the reply: DONE or a complaint, which the client then fails with. */
static inline _Noreturn void serve(const char *(*work)(void))
{
	int listener = must(socket(AF_UNIX, SOCK_STREAM, 0));

	unlink(worker_address.sun_path); /* the last run's, if any */
	must(bind(listener, &worker_address, sizeof(worker_address)));
	must(listen(listener, 1));
	for (;;) {
		int client = must(accept(listener, NULL, NULL));
		char request;

		if (must(read(client, &request, 1)))
			must(dprintf(client, "%s", work()));
		must(close(client));
	}
}

#endif
