#include "config/attachment.h"

#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/cgroups.h"
#include "base/files.h"
#include "base/messages.h"
#include "config/values.h"

#define MAX_PID (1 << 22)

static void choose(struct attachment *attach, enum attachment_type type)
{
	if (attach->type && (attach->type != type || type != ATTACH_PIDS))
		fail(BAD_USAGE, "-p, --cgroup and -a each say what to attach to: give one of them");
	attach->type = type;
	attach->recorder_pid = getpid();
}

static void add_pid(struct attachment *attach, pid_t pid)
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
	while (index < MAX_ATTACHED_PIDS && attach->pids[index] &&
	       attach->pids[index] != (__u32)pid)
		index++;
	if (index == MAX_ATTACHED_PIDS)
		fail(BAD_USAGE, "-p takes up to %d processes: name their parent, or use --cgroup",
		     MAX_ATTACHED_PIDS);
	attach->pids[index] = pid;
}

void attach_to_pids(struct attachment *attach, const char *list)
{
	auto_free char *copy = text_of("%s", list);

	choose(attach, ATTACH_PIDS);
	for (char *rest = copy, *word; (word = strsep(&rest, ", "));)
		add_pid(attach, parse_whole("pid", word, 1, MAX_PID));
}

static bool is_cgroup(const char *path, struct stat *status)
{
	struct statfs system;

	return !statfs(path, &system) && system.f_type == CGROUP2_SUPER_MAGIC &&
	       !stat(path, status) && S_ISDIR(status->st_mode);
}

char *attach_to_cgroup(struct attachment *attach, const char *path)
{
	struct stat status;
	char *folder;

	choose(attach, ATTACH_CGROUP);
	if (!cgroup_mount())
		fail(FAILED, "--cgroup needs cgroup v2, which is not mounted: use -p");
	/* As /proc/PID/cgroup gives it, or as a folder. */
	folder = is_cgroup(path, &status) ? text_of("%s", path) :
					    text_of("%s/%s", cgroup_mount(), path);
	if (!is_cgroup(folder, &status))
		fail(BAD_USAGE, "%s is no cgroup below %s: take the 0:: line of /proc/PID/cgroup",
		     path, cgroup_mount());
	attach->cgroup_id = status.st_ino;
	return folder;
}

void attach_to_all(struct attachment *attach)
{
	choose(attach, ATTACH_ALL);
}
