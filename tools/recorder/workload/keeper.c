#include "workload/keeper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/messages.h"
#include "kerntax.h"
#include "workload/job_cgroup.h"
#include "workload/markers.h"
#include "workload/mode_entry.h"
#include "workload/process_tree.h"

#define GRACE_NS (2 * SECOND) /* between SIGTERM and SIGKILL */
#define MAX_KEEPERS (MAX_SIDES + 4)

struct launch {
	const struct job *job;
	struct outcome *outcome;
};

static struct rlimit given_file_limit;
static int given_niceness;
static struct keeper running[MAX_KEEPERS];

void raise_priority(void)
{
	given_niceness = getpriority(PRIO_PROCESS, 0);
	/* Refused without root, and then there are no rings. */
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}

void raise_file_limit(void)
{
	check(getrlimit(RLIMIT_NOFILE, &given_file_limit), "read the limit on open files");
	check(setrlimit(RLIMIT_NOFILE,
			&(struct rlimit){ given_file_limit.rlim_max, given_file_limit.rlim_max }),
	      "raise the limit on open files");
}

static _Noreturn void give_up(struct outcome *outcome, const char *action)
{
	snprintf(outcome->failure, sizeof(outcome->failure), "cannot %s: %s", action,
		 strerror(errno));
	job_cgroup_remove(getpid());
	_exit(127);
}

/* It never leaves its frame, so a sanitizer's marks would stay on the stack that it borrows. */
__attribute__((no_sanitize_address)) static _Noreturn void become_job(void *launch)
{
	const struct job *job = ((struct launch *)launch)->job;
	struct outcome *outcome = ((struct launch *)launch)->outcome;
	int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct speculation seen;
	sigset_t none;

	/* A prompt must fail, not hang. A new session would also change its scheduling group. */
	if (terminal >= 0 && ioctl(terminal, TIOCNOTTY))
		give_up(outcome, "leave the terminal");
	if (setpgid(0, 0) || setrlimit(RLIMIT_NOFILE, &given_file_limit) ||
	    setpriority(PRIO_PROCESS, 0, given_niceness))
		give_up(outcome, "set up its process");
	if (sched_setaffinity(0, sizeof(*job->cpus), job->cpus))
		give_up(outcome, "run on its CPUs");
	if (job->mode && !mode_enter(job->mode, &seen))
		give_up(outcome, "enter its mode");
	if (job->join_probes && !job->join_probes(ROLE_ON_SIDE(job->role, job->side), true))
		give_up(outcome, "be traced");
	if (user_become(job->user))
		give_up(outcome, "become its user");
	for (int number = 1; number < SIGRTMIN; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	outcome->before_exec_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	outcome->start_ns = mark_boundary();
	execvp(job->program, job->arguments);
	give_up(outcome, "be executed");
}

/* vfork, so that the exec that we time has no copy of the recorder's memory to tear down. */
static pid_t spawn(const struct job *job, int cgroup, struct outcome *outcome)
{
	struct launch launch = { job, outcome };
	pid_t child = cgroup < 0 ? vfork() : job_cgroup_spawn(cgroup, become_job, &launch);

	if (!child)
		become_job(&launch);
	if (child < 0)
		give_up(outcome, "fork");
	return child;
}

/* A link that stayed open here would keep its probe attached. */
static void keep_only_own_files(const struct job *job, int channel, struct outcome *outcome)
{
	DIR *open_files = opendir("/proc/self/fd");
	struct dirent *entry;

	if (!open_files || dup2(job->input_fd ?: open("/dev/null", O_RDONLY), STDIN_FILENO) < 0 ||
	    dup2(job->errors_only ? open("/dev/null", O_WRONLY) : job->output_fd, STDOUT_FILENO) <
		    0 ||
	    dup2(job->output_fd, STDERR_FILENO) < 0)
		give_up(outcome, "be given its input and output");
	while ((entry = readdir(open_files))) {
		int fd = atoi(entry->d_name);

		if (fd > STDERR_FILENO && fd != channel && fd != job->join_fd &&
		    fd != dirfd(open_files))
			close(fd);
	}
	closedir(open_files);
}

/* Reap what has ended. False once there are no children. */
static bool reap(pid_t command, struct outcome *outcome)
{
	pid_t child;
	int status;

	while ((child = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
		if (child != command)
			continue;
		outcome->end_ns = mark_boundary();
		outcome->status = status;
	}
	return !child;
}

static bool is_over(const struct job *job, const struct outcome *outcome)
{
	return outcome->end_ns && (job->role != ROLE_SERVER || outcome->status);
}

static void end_the_rest(pid_t command, struct outcome *outcome, const sigset_t *signals)
{
	const struct timespec moment = timespec_of(20 * MILLISECOND);
	int64_t deadline_ns = now_ns() + GRACE_NS;

	if (!reap(command, outcome))
		return;
	job_cgroup_thaw(getpid());
	outcome->leftovers = signal_descendants(getpid(), SIGTERM);
	while (reap(command, outcome)) {
		if (now_ns() > deadline_ns)
			signal_descendants(getpid(), SIGKILL);
		sigtimedwait(signals, NULL, &moment);
	}
}

static int64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

/* The cgroup lacks processes that moved out of it, and rusage those that nobody waited for. */
static int64_t final_cpu_ns(struct outcome *outcome)
{
	int64_t in_cgroup_ns = job_cgroup_cpu_ns(getpid());
	struct rusage usage;

	if (getrusage(RUSAGE_CHILDREN, &usage))
		give_up(outcome, "be timed");
	outcome->switches = usage.ru_nvcsw + usage.ru_nivcsw;
	outcome->largest_process_bytes = usage.ru_maxrss * 1024;
	return MAX(in_cgroup_ns, timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime));
}

static bool gets_cgroup(const struct job *job)
{
	return job->mode && !job_cgroups_obstacle();
}

static _Noreturn void keep(const struct job *job, int channel, struct outcome *outcome)
{
	sigset_t signals;
	int cgroup = -1;
	pid_t command;
	char go;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM);
	/* A group of its own, so that it outlives a kill of the recorder's whole group. */
	if (setpgid(0, 0) || prctl(PR_SET_PDEATHSIG, SIGTERM) || prctl(PR_SET_CHILD_SUBREAPER, 1) ||
	    prctl(PR_SET_NAME, "kerntax-keeper"))
		give_up(outcome, "be watched over");
	keep_only_own_files(job, channel, outcome);
	/* If the recorder died before the prctl, its end of the channel is closed. */
	if (read(channel, &go, 1) != 1 || !recv(channel, &go, 1, MSG_DONTWAIT)) {
		job_cgroup_remove(getpid());
		_exit(0);
	}

	/* Only the command and the server have a mode. Another job's ticks are not the workload's.
	 */
	if ((!job->mode && unsetenv(KERNTAX_SOCKET_VARIABLE)) ||
	    (job->label && setenv("KERNTAX_COMMAND", job->label, 1)))
		give_up(outcome, "be given its environment");
	if (gets_cgroup(job) && (cgroup = job_cgroup_open(getpid())) < 0)
		give_up(outcome, "be given a cgroup");
	command = spawn(job, cgroup, outcome);
	__atomic_store_n(&outcome->spawned, true, __ATOMIC_RELEASE);
	while (reap(command, outcome) && !is_over(job, outcome))
		if (sigwaitinfo(&signals, NULL) == SIGTERM)
			break;
	if (job->announce_exit)
		send(channel, "", 1, MSG_NOSIGNAL);
	end_the_rest(command, outcome, &signals);
	outcome->cpu_ns = final_cpu_ns(outcome) - outcome->before_exec_ns;
	job_cgroup_remove(getpid());
	_exit(0);
}

/* The place of this keeper among those that are running; with 0, a free one. */
static struct keeper *place_of(pid_t pid)
{
	struct keeper *place = running;

	while (place->pid != pid && place < running + MAX_KEEPERS - 1)
		place++;
	return place;
}

/* One that has not been started is still reading its channel. */
static void stop(struct keeper keeper)
{
	shutdown(keeper.fd, SHUT_WR);
	kill(keeper.pid, SIGTERM);
	TEMP_FAILURE_RETRY(waitpid(keeper.pid, NULL, 0));
	job_cgroup_remove(keeper.pid); /* if it was killed */
	place_of(keeper.pid)->pid = 0;
}

/* So that a recorder that fails returns only after its processes are gone. */
__attribute__((destructor)) static void stop_all(void)
{
	for (int i = 0; i < MAX_KEEPERS; i++)
		if (running[i].pid)
			stop(running[i]);
}

void keeper_create(struct keeper *keeper, const struct job *job)
{
	sigset_t all, before;
	int channel[2];

	keeper->shared = mmap(NULL, sizeof(struct outcome), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	check(keeper->shared == MAP_FAILED ? -1 : 0, "map memory");
	check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel), "make a socket");
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	keeper->pid = fork();
	if (!keeper->pid)
		keep(job, channel[1], keeper->shared);
	sigprocmask(SIG_SETMASK, &before, NULL);
	check(keeper->pid, "fork");
	close(channel[1]);
	keeper->fd = channel[0];
	*place_of(0) = *keeper;
	if (gets_cgroup(job))
		check(job_cgroup_create(keeper->pid), "make a cgroup for the workload");
}

void keeper_start(struct keeper *keeper)
{
	/* A keeper that has given up says why in its outcome. */
	send(keeper->fd, "", 1, MSG_NOSIGNAL);
}

bool keeper_has_spawned(const struct keeper *keeper)
{
	return __atomic_load_n(&keeper->shared->spawned, __ATOMIC_ACQUIRE);
}

int64_t keeper_cpu_ns(const struct keeper *keeper)
{
	int64_t in_tree_ns = tree_cpu_ns(&keeper->pid, 1, false);
	int64_t in_cgroup_ns = job_cgroup_cpu_ns(keeper->pid);

	return MAX(in_tree_ns, in_cgroup_ns);
}

struct outcome keeper_finish(struct keeper *keeper)
{
	struct outcome outcome;

	stop(*keeper);
	outcome = *keeper->shared;
	if (!outcome.end_ns && !*outcome.failure)
		snprintf(outcome.failure, sizeof(outcome.failure), "lost its keeper process");
	close(keeper->fd);
	munmap(keeper->shared, sizeof(outcome));
	*keeper = (struct keeper){ .fd = -1 };
	return outcome;
}
