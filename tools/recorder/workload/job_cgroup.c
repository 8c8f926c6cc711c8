#include "workload/job_cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/cgroups.h"
#include "base/files.h"
#include "base/messages.h"

static char *parent; /* the folder of the recorder's own cgroup */
static char *prefix; /* of a job's name, which ends in its keeper's pid */
static const char *obstacle = "they were not set up";

static char *folder_of(pid_t keeper)
{
	return text_of("%s/%s%d", parent, prefix, keeper);
}

static int remove_folder(const char *path, const struct stat *status, int type, struct FTW *place)
{
	if (type == FTW_DP)
		rmdir(path);
	return 0;
}

const char *job_cgroups_parent(void)
{
	return parent;
}

char *job_cgroup_name(pid_t keeper)
{
	return text_of("%s%d", prefix, keeper);
}

char *job_cgroup_read(pid_t keeper, const char *name)
{
	auto_free char *path = text_of("%s/%s%d/%s", parent, prefix, keeper, name);

	return read_text(path);
}

void job_cgroup_thaw(pid_t keeper)
{
	auto_close int cgroup = obstacle ? -1 : job_cgroup_open(keeper);
	auto_close int freeze = openat(cgroup, "cgroup.freeze", O_WRONLY | O_CLOEXEC);

	if (freeze >= 0 && write(freeze, "0", 1) < 0 && errno != ENODEV)
		say("cannot thaw the workload: %s", strerror(errno));
}

void job_cgroup_remove(pid_t keeper)
{
	auto_free char *folder = obstacle ? NULL : folder_of(keeper);

	/* The job may have made cgroups of its own below it. */
	if (folder && rmdir(folder) && errno == EBUSY) {
		job_cgroup_thaw(keeper);
		nftw(folder, remove_folder, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	}
}

int job_cgroup_open(pid_t keeper)
{
	auto_free char *folder = folder_of(keeper);

	return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int job_cgroup_create(pid_t keeper)
{
	auto_free char *folder = folder_of(keeper);
	auto_close int cgroup = -1, pressure = -1;
	struct stat own, above;

	job_cgroup_remove(keeper);
	if (mkdir(folder, 0755) || stat(folder, &own) || stat(parent, &above))
		return -1;
	cgroup_name_as(own.st_ino, above.st_ino);
	cgroup = job_cgroup_open(keeper);
	/* From Linux 6.1 on, this spares each task switch another level of pressure accounting. */
	pressure = openat(cgroup, "cgroup.pressure", O_WRONLY | O_CLOEXEC);
	return pressure >= 0 && write(pressure, "0", 1) < 0 ? -1 : 0;
}

/*
 * Moving a task into a cgroup waits for an RCU grace period and holds up every fork on the machine,
 * and being born there does neither. The C library has no call for it. The child borrows our stack,
 * so it must not return from a wrapper as syscall() would have it do.
 */
pid_t job_cgroup_spawn(int cgroup, void (*start)(void *), void *argument)
{
	struct clone_args request = { .flags = CLONE_VM | CLONE_VFORK | CLONE_INTO_CGROUP,
				      .exit_signal = SIGCHLD,
				      .cgroup = cgroup };
	long result = arch.clone_and_call(&request, start, argument);

	if (result >= 0)
		return result;
	errno = -result;
	return -1;
}

int64_t job_cgroup_cpu_ns(pid_t keeper)
{
	auto_free char *folder = obstacle ? NULL : folder_of(keeper);

	return folder ? cgroup_cpu_ns(folder) : 0;
}

static char *read_setting(const char *name)
{
	auto_free char *path = text_of("%s/%s", parent, name);

	return read_text(path);
}

/* In a container, the mount may show another part of the hierarchy than our path starts from. */
static bool find_own_cgroup(void)
{
	auto_free char *lines = read_text("/proc/self/cgroup");
	auto_free char *all = text_of("\n%s", lines ?: "");
	auto_free char *members = NULL;
	const char *path = strstr(all, "\n0::");

	if (!path || !cgroup_mount())
		return false;
	path += strlen("\n0::");
	parent = text_of("%s%.*s", cgroup_mount(), (int)strcspn(path, "\n"), path);
	members = read_setting("cgroup.procs");
	for (char *rest = members, *member; (member = strsep(&rest, "\n"));)
		if (atoi(member) == getpid())
			return true;
	return false;
}

static bool children_get_controllers(void)
{
	auto_free char *names = read_setting("cgroup.subtree_control");

	return names && (strstr(names, "cpu") || strstr(names, "memory") || strstr(names, "io"));
}

/* Runtimes size their heaps and thread pools by these files, and some look in no parent. */
static bool has_limits(void)
{
	static const char *const names[] = { "cpu.max", "memory.max", "memory.high" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		auto_free char *limit = read_setting(names[i]);

		if (limit && strncmp(limit, "max", strlen("max")))
			return true;
	}
	return false;
}

static void remove_abandoned(void)
{
	DIR *folder = opendir(parent);
	struct dirent *entry;

	while (folder && (entry = readdir(folder))) {
		pid_t keeper;

		if (strncmp(entry->d_name, prefix, strlen(prefix)))
			continue;
		keeper = atoi(entry->d_name + strlen(prefix));
		if (keeper > 0 && kill(keeper, 0) && errno == ESRCH)
			job_cgroup_remove(keeper);
	}
	if (folder)
		closedir(folder);
}

static void end_at_once(void *unused)
{
	_exit(0);
}

/* In a child that outlives a kill of the recorder, as a keeper does. */
static bool passes_trial(void)
{
	pid_t child = check(fork(), "fork");
	int status;

	if (!child) {
		bool works = !setpgid(0, 0) && !job_cgroup_create(getpid()) &&
			     job_cgroup_spawn(job_cgroup_open(getpid()), end_at_once, NULL) > 0 &&
			     wait(NULL) > 0;

		job_cgroup_remove(getpid());
		_exit(!works);
	}
	check(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), "wait for a child");
	return !status;
}

void job_cgroups_init(void)
{
	struct stat pids = {};

	/* A recorder in another container may share our cgroup, and has pids of its own. */
	stat("/proc/self/ns/pid", &pids);
	prefix = text_of("kerntax-%lu-", pids.st_ino);
	if (!find_own_cgroup())
		obstacle = "the recorder's cgroup (v2) is not mounted: mount it";
	else if (children_get_controllers())
		obstacle = "a new cgroup would be scheduled apart here: start kerntax in a cgroup "
			   "below this one, as `systemd-run --scope` does";
	else if (has_limits())
		obstacle = "a new cgroup would hide this one's CPU or memory limit from the "
			   "workload: start kerntax in a cgroup below this one";
	else
		obstacle = NULL;
	if (obstacle)
		return;
	remove_abandoned();
	if (!passes_trial())
		obstacle = geteuid() ? "making one needs root here: run this with sudo" :
				       "none can be made here: it takes Linux 5.7, and in a "
				       "container a writable /sys/fs/cgroup";
}

const char *job_cgroups_obstacle(void)
{
	return obstacle;
}
