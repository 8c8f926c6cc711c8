#include "workload/freezer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/messages.h"
#include "workload/job_cgroup.h"

#define SHELL "/bin/sh"

/* The last line that it reads names the cgroups. It says that it is ready by closing its output. */
static const char insurer_script[] =
	"trap '' HUP INT TERM QUIT; exec >&-; while read -r line; do jobs=$line; done; "
	"for job in $jobs; do echo 0 >$job/cgroup.freeze; done";

static pid_t insurer, recorder;
static int insurer_input = -1;

const char *freezer_obstacle(void)
{
	if (job_cgroups_obstacle())
		return job_cgroups_obstacle();
	return access(SHELL, X_OK) ? "there is no " SHELL " to thaw the jobs after a kill" : NULL;
}

__attribute__((destructor)) static void dismiss_insurer(void)
{
	if (!insurer || getpid() != recorder)
		return;
	close(insurer_input);
	/* Keepers are stopped after this, and one that was just forked may hold the pipe open. */
	kill(insurer, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(insurer, NULL, 0));
	insurer = 0;
}

static void start_insurer(void)
{
	char *arguments[] = { "sh", "-c", (char *)insurer_script, NULL }, *environment[] = { NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	int input[2], ready[2];
	char nothing;

	check(pipe2(input, O_CLOEXEC) || pipe2(ready, O_CLOEXEC) ? -1 : 0, "make a pipe");
	errno = posix_spawn_file_actions_init(&files)					      ?:
			posix_spawn_file_actions_adddup2(&files, input[0], STDIN_FILENO)      ?:
			posix_spawn_file_actions_adddup2(&files, ready[1], STDOUT_FILENO)     ?:
			posix_spawn_file_actions_addopen(&files, 2, "/dev/null", O_WRONLY, 0) ?:
			posix_spawn_file_actions_addchdir_np(&files, job_cgroups_parent())    ?:
			posix_spawn_file_actions_addclosefrom_np(&files, 3)		      ?:
			posix_spawnattr_init(&attributes)				      ?:
			posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID)	      ?:
			posix_spawn(&insurer, SHELL, &files, &attributes, arguments, environment);
	check(errno ? -1 : 0, "start the shell that thaws the workload after a kill");
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	close(input[0]);
	close(ready[1]);
	check(TEMP_FAILURE_RETRY(read(ready[0], &nothing, 1)), "wait for a shell");
	close(ready[0]);
	insurer_input = input[1];
	recorder = getpid();
}

void freezer_insure(const pid_t *keepers, int count)
{
	if (!insurer)
		start_insurer();
	for (int i = 0; i < count; i++) {
		auto_free char *name = job_cgroup_name(keepers[i]);

		check(dprintf(insurer_input, "%s%c", name, i + 1 < count ? ' ' : '\n'),
		      "reach the shell that thaws the workload after a kill");
	}
}

void freezer_open(struct freezer *freezer, pid_t keeper)
{
	auto_close int cgroup = check(job_cgroup_open(keeper), "open the workload's cgroup");

	freezer->freeze_fd = check(openat(cgroup, "cgroup.freeze", O_WRONLY | O_CLOEXEC),
				   "open the workload's freezer");
	freezer->events_fd = check(openat(cgroup, "cgroup.events", O_RDONLY | O_CLOEXEC),
				   "open the workload's freezer");
}

/* The keeper removes the cgroup when the job ends. */
static bool is_gone(void)
{
	return errno == ENODEV || errno == ENOENT;
}

void freezer_set(const struct freezer *freezer, bool frozen)
{
	if (write(freezer->freeze_fd, frozen ? "1" : "0", 1) < 0 && !is_gone())
		check(-1, frozen ? "freeze the workload" : "thaw the workload");
}

/* It is read, not polled: the kernel announces a change to this file at most every 10 ms. */
enum freezer_state freezer_state(const struct freezer *freezer)
{
	char events[128] = {};

	if (pread(freezer->events_fd, events, sizeof(events) - 1, 0) < 0 && !is_gone())
		check(-1, "see whether the workload is frozen");
	if (!strstr(events, "populated 1"))
		return FREEZER_EMPTY;
	return strstr(events, "frozen 1") ? FREEZER_FROZEN : FREEZER_RUNNING;
}

void freezer_close(struct freezer *freezer)
{
	close(freezer->freeze_fd);
	close(freezer->events_fd);
}
