/* Create files, threads or processes, or launch a program, one at a time, and see each to its end.
 */
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define USAGE "files|threads|processes|programs COUNT"
#define PROGRAM "/bin/true"

/* In the working directory, where they stay. */
static void create_file(long number)
{
	char name[32];
	int length = snprintf(name, sizeof(name), "created-%ld", number);
	int file = must(open(name, O_WRONLY | O_CREAT | O_EXCL, 0644));

	if (must(write(file, name, length)) != length)
		errx(1, "%s was cut short", name);
	must(close(file));
}

static void *echo(void *number)
{
	return number;
}

static void create_thread(long number)
{
	pthread_t thread;
	void *result;

	if (pthread_create(&thread, NULL, echo, (void *)number) || pthread_join(thread, &result) ||
	    result != (void *)number)
		errx(1, "thread %ld did not run", number);
}

static void reap(pid_t child)
{
	int status;

	must(waitpid(child, &status, 0));
	if (status)
		errx(1, "a child ended with wait status %#x", status);
}

static void create_process(long number)
{
	pid_t child = must(fork());

	if (!child)
		_exit(0);
	reap(child);
}

/* With no environment, whose size would be part of the work. */
static void launch_program(long number)
{
	pid_t child;
	int error = posix_spawn(&child, PROGRAM, NULL, NULL, (char *[]){ PROGRAM, NULL },
				(char *[]){ NULL });

	if (error)
		errx(1, "cannot launch %s: %s", PROGRAM, strerror(error));
	reap(child);
}

static const struct kind {
	const char *name;
	void (*create)(long number);
} kinds[] = {
	{ "files", create_file },
	{ "threads", create_thread },
	{ "processes", create_process },
	{ "programs", launch_program },
};

int main(int argc, char **argv)
{
	const struct kind *kind = named_argument(argc, argv, 1, kinds, USAGE);
	long count = number_argument(argc, argv, 2, USAGE);

	for (long number = 0; number < count; number++)
		kind->create(number);
	return 0;
}
