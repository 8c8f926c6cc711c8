#include "workload/memory.h"

#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/cgroups.h"
#include "base/files.h"
#include "base/messages.h"
#include "workload/job_cgroup.h"

struct hierarchy {
	const char *limits[2];
	const char *usage;
	const char *reclaimable; /* a line of memory.stat */
};

static const struct hierarchy version_1 = { { "memory.limit_in_bytes" },
					    "memory.usage_in_bytes",
					    "\ntotal_inactive_file " };
static const struct hierarchy version_2 = { { "memory.max", "memory.high" },
					    "memory.current",
					    "\ninactive_file " };

/* The number after `key` in a file, or `otherwise`, as for a limit of "max". */
static int64_t number_in(const char *folder, const char *name, const char *key, int64_t otherwise)
{
	auto_free char *path = text_of("%s/%s", folder, name);
	auto_free char *text = read_text(path);
	const char *found = text ? strstr(text, key) : NULL;
	long long number;

	return found && sscanf(found + strlen(key), "%lld", &number) == 1 ? number : otherwise;
}

struct job_memory memory_of_job(pid_t keeper)
{
	auto_free char *members = job_cgroup_read(keeper, "cgroup.procs");
	struct job_memory sum = {};

	for (char *rest = members, *pid; (pid = strsep(&rest, "\n")) && *pid;) {
		auto_free char *path = text_of("/proc/%s/statm", pid);
		auto_free char *text = read_text(path);
		long long resident, shared;

		if (!text || sscanf(text, "%*d %lld %lld", &resident, &shared) != 2)
			continue;
		sum.resident_bytes += resident * getpagesize();
		sum.anonymous_bytes += (resident - shared) * getpagesize();
	}
	return sum;
}

/* In a container the mount may show only the end of the path. Its root is then the one to count. */
static int64_t room_in(const struct hierarchy *files, const char *mount, const char *path)
{
	auto_free char *folder = text_of("%s%s/", mount, path);
	int64_t room = INT64_MAX;

	for (char *end; (end = strrchr(folder + strlen(mount), '/'));) {
		*end = '\0';
		for (size_t i = 0; i < COUNT_OF(files->limits) && files->limits[i]; i++) {
			int64_t limit = number_in(folder, files->limits[i], "", INT64_MAX);
			int64_t used = number_in(folder, files->usage, "", 0) -
				       number_in(folder, "memory.stat", files->reclaimable, 0);

			room = MIN(room, limit - MAX(used, 0));
		}
	}
	return room;
}

static char *version_1_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent *entry;
	char *mount = NULL;

	while (mounts && !mount && (entry = getmntent(mounts)))
		if (!strcmp(entry->mnt_type, "cgroup") && hasmntopt(entry, "memory"))
			mount = text_of("%s", entry->mnt_dir);
	if (mounts)
		endmntent(mounts);
	return mount;
}

int64_t memory_room(void)
{
	int64_t room = number_in("/proc", "meminfo", "MemAvailable:", 0) * 1024;
	auto_free char *lines = read_text("/proc/self/cgroup");
	auto_free char *old_mount = version_1_mount();

	for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && strsep(&line, ":");) {
		const char *controllers = strsep(&line, ":");
		int64_t within = INT64_MAX;

		if (line && !*controllers && cgroup_mount())
			within = room_in(&version_2, cgroup_mount(), line);
		else if (line && strstr(controllers, "memory") && old_mount)
			within = room_in(&version_1, old_mount, line);
		room = MIN(room, within);
	}
	return MAX(room, 0);
}
