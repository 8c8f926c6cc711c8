#include "target.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "cgroups.h"
#include "files.h"
#include "machine.h"
#include "messages.h"
#include "values.h"
#include "workload/process_tree.h"

#define MAX_PID (1 << 22)

static void choose(struct options *o, enum target_type type)
{
	if (o->target.type && (o->target.type != type || type != TARGET_PIDS))
		fail(BAD_USAGE, "-p, --cgroup and -a each say what to attach to: give one of them");
	o->target.type = type;
	o->target.recorder_pid = getpid();
}

static void add_pid(struct options *o, pid_t pid)
{
	auto_free char *path = text_of("/proc/%d/status", pid);
	auto_free char *status = read_text(path);
	const char *group = status ? strstr(status, "\nTgid:") : NULL;
	int index = 0;

	if (!group || strstr(status, "\nState:\tZ"))
		fail(BAD_USAGE, "there is no process %d: find the right one with ps or pidof", pid);
	if (atoi(group + strlen("\nTgid:")) != pid)
		fail(BAD_USAGE, "%d is a thread of process %d: give -p that", pid,
		     atoi(group + strlen("\nTgid:")));
	while (index < MAX_TARGET_PIDS && o->target.pids[index] &&
	       o->target.pids[index] != (__u32)pid)
		index++;
	if (index == MAX_TARGET_PIDS)
		fail(BAD_USAGE, "-p takes up to %d processes: name their parent, or use --cgroup",
		     MAX_TARGET_PIDS);
	o->target.pids[index] = pid;
}

void target_add_pids(struct options *o, const char *list)
{
	auto_free char *copy = text_of("%s", list);

	choose(o, TARGET_PIDS);
	for (char *rest = copy, *word; (word = strsep(&rest, ", "));)
		add_pid(o, parse_whole("pid", word, 1, MAX_PID));
}

static bool is_cgroup(const char *path, struct stat *status)
{
	struct statfs system;

	return !statfs(path, &system) && system.f_type == CGROUP2_SUPER_MAGIC &&
	       !stat(path, status) && S_ISDIR(status->st_mode);
}

void target_set_cgroup(struct options *o, const char *path)
{
	struct stat status;

	choose(o, TARGET_CGROUP);
	if (!cgroup_mount())
		fail(FAILED, "--cgroup needs cgroup v2, which is not mounted: use -p");
	/* As /proc/PID/cgroup gives it, or as a folder. */
	o->cgroup = is_cgroup(path, &status) ? text_of("%s", path) :
					       text_of("%s/%s", cgroup_mount(), path);
	if (!is_cgroup(o->cgroup, &status))
		fail(BAD_USAGE, "%s is no cgroup below %s: take the 0:: line of /proc/PID/cgroup",
		     path, cgroup_mount());
	o->target.cgroup_id = status.st_ino;
}

void target_set_all(struct options *o)
{
	choose(o, TARGET_ALL);
}

static void refuse_if(bool given, const char *what, const char *remedy)
{
	if (given)
		fail(BAD_USAGE, "%s cannot be used on what is already running: %s", what, remedy);
}

/* Not by pid, so that a service is the same workload before and after a restart. */
static char *name_of(const struct options *o)
{
	auto_free char *path = text_of("/proc/%d/comm", o->target.pids[0]);
	auto_free char *name = read_text(path);

	if (o->target.type == TARGET_ALL)
		return text_of("all CPUs");
	if (o->target.type == TARGET_CGROUP)
		return cgroup_path(o->target.cgroup_id);
	return text_of("%.*s", name ? (int)strlen(name) - 1 : 0, name ?: "");
}

void target_check(struct options *o)
{
	const char *start_it = "have kerntax start it, with -- COMMAND";
	static char *command[2];

	refuse_if(o->command[0], "a command", "give either a command, or -p, --cgroup or -a");
	for (int i = 0; i < o->mode_count; i++)
		refuse_if(o->modes[i].ssbd || o->modes[i].ibpb, "a run-time mode",
			  "only a task can set its own, so have kerntax start it with -- COMMAND");
	refuse_if(o->mode_count > 1, "more than one mode", "record once in each boot");
	refuse_if(o->server || o->ready || o->prepare, "--server, --ready or --prepare", start_it);
	refuse_if(o->background, "--background", "start that command yourself");
	refuse_if(o->cooldown_ns, "--cooldown", "it would not rest between the windows");
	refuse_if(o->ops_pattern, "--ops-pattern", "its output is not ours to read; give --ops");
	refuse_if(o->passes & IN(PASS_COUNTERS) ||
			  (o->counter_list && strcmp(o->counter_list, "none")),
		  "the counters pass", "use perf stat");
	refuse_if(o->cpu_list, "--cpus", "pin it with taskset -p");
	refuse_if(o->timeout_ns, "--timeout", "give --duration");
	refuse_if(o->perf_sampler, "--sampler perf",
		  "run perf record, and give kerntax flame its file");
	refuse_if(o->tick.type == TICK_MARKER || o->tick.type == TICK_LOG, "--tick marker or log",
		  "use syscall:, uprobe: or usdt:");
	if (!o->alternate && o->passes & ~(IN(PASS_LEDGER) | IN(PASS_SAMPLE)))
		fail(BAD_USAGE, "only ledger and sample can share a window: add --alternate");
	if (o->ops && (o->alternate || o->runs > 1))
		fail(BAD_USAGE, "--ops counts the work of one window: for several, use --tick");
	if (o->runs > 1 && !o->duration_ns)
		fail(BAD_USAGE, "--runs divides the time into windows: give --duration too");
	command[0] = name_of(o);
	o->command = command;
}

int64_t target_cpu_ns(const struct options *o)
{
	size_t count = 0;

	if (o->target.type == TARGET_ALL)
		return machine_busy_ns();
	if (o->target.type == TARGET_CGROUP)
		return cgroup_cpu_ns(o->cgroup);
	while (count < MAX_TARGET_PIDS && o->target.pids[count])
		count++;
	return tree_cpu_ns((const pid_t *)o->target.pids, count, true);
}

int target_exit_fd(const struct options *o)
{
	int fd;

	if (o->target.type != TARGET_PIDS)
		return -1;
	fd = syscall(SYS_pidfd_open, o->target.pids[0], 0);
	if (fd < 0)
		fail(FAILED, "cannot attach to process %d: %s", o->target.pids[0],
		     errno == ESRCH ? "it has exited" : strerror(errno));
	return fd;
}
