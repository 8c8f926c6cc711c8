/* setsid, setpriv and timeout would do this, but a host may have only busybox's or none. */
#include "cli/helper_command.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/messages.h"
#include "base/users.h"

#define GRACE_S 2  /* between SIGTERM and SIGKILL */
#define KILLED 128 /* a shell adds the signal's number to this */

static _Noreturn void become_command(const struct user *user, char **command, const sigset_t *mask)
{
	/* Apart from the terminal, so that a prompt fails. */
	check(setsid(), "start a session");
	check(user_become(user), "become the workload's user");
	/* A script's background job starts with these ignored. */
	if (signal(SIGINT, SIG_DFL) == SIG_ERR || signal(SIGQUIT, SIG_DFL) == SIG_ERR)
		check(-1, "handle signals");
	check(sigprocmask(SIG_SETMASK, mask, NULL), "handle signals");
	execvp(command[0], command);
	fail(FAILED, "cannot run %s: %s", command[0], strerror(errno));
}

/* It has no group of its own until it has got as far as setsid. */
static void signal_group(pid_t child, int number)
{
	if (kill(-child, number))
		check(kill(child, number), "stop a command");
}

void helper_command_serve(int argc, char **argv)
{
	sigset_t awaited, before;
	struct user user;
	int status;
	pid_t child;

	if (argc < 4 || strcmp(argv[1], "--as"))
		return;
	if (*argv[2])
		user_by_name(&user, argv[2]);
	else
		user_of_caller(&user);
	sigemptyset(&awaited);
	sigaddset(&awaited, SIGCHLD);
	sigaddset(&awaited, SIGTERM);
	sigaddset(&awaited, SIGALRM);
	sigaddset(&awaited, SIGINT);
	sigaddset(&awaited, SIGHUP);
	check(sigprocmask(SIG_BLOCK, &awaited, &before), "handle signals");
	child = check(fork(), "start a command");
	if (!child)
		become_command(&user, argv + 3, &before);
	while (!check(waitpid(child, &status, WNOHANG), "wait for a command")) {
		/* What the terminal sends is for the suite's script, which decides what to stop. */
		int number = sigwaitinfo(&awaited, NULL);

		if (number == SIGALRM) {
			signal_group(child, SIGKILL);
		} else if (number == SIGTERM) {
			signal_group(child, SIGTERM);
			alarm(GRACE_S);
		}
	}
	exit(WIFSIGNALED(status) ? KILLED + WTERMSIG(status) : WEXITSTATUS(status));
}
