#include "base/cgroups.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/messages.h"

#define FILEID_KERNFS 0xfe

static struct alias {
	uint64_t id;
	uint64_t other_id;
} aliases[64];

const char *cgroup_mount(void)
{
	static char *mount;
	FILE *mounts = mount ? NULL : setmntent("/proc/self/mounts", "re");
	struct mntent *entry;

	while (mounts && !mount && (entry = getmntent(mounts)))
		if (!strcmp(entry->mnt_type, "cgroup2"))
			mount = text_of("%s", entry->mnt_dir);
	if (mounts)
		endmntent(mounts);
	return mount;
}

void cgroup_name_as(uint64_t id, uint64_t other_id)
{
	static size_t next;

	aliases[next++ % COUNT_OF(aliases)] = (struct alias){ id, other_id };
}

/* A cgroup's id is its file handle. */
char *cgroup_path(uint64_t id)
{
	auto_free struct file_handle *handle = allocated(malloc(sizeof(*handle) + sizeof(id)));
	auto_close int mount = open(cgroup_mount() ?: "", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_close int cgroup = -1;
	auto_free char *link = NULL;
	char path[PATH_MAX] = {};

	if (mount < 0)
		return text_of("%s", "");
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		if (aliases[i].id == id)
			id = aliases[i].other_id;
	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));
	cgroup = open_by_handle_at(mount, handle, O_PATH | O_CLOEXEC);
	link = text_of("/proc/self/fd/%d", cgroup);
	if (cgroup < 0 || readlink(link, path, sizeof(path) - 1) < 0 ||
	    strncmp(path, cgroup_mount(), strlen(cgroup_mount())))
		return text_of("[cgroup %lu]", id);
	return text_of("%s", path[strlen(cgroup_mount())] ? path + strlen(cgroup_mount()) : "/");
}

int64_t cgroup_cpu_ns(const char *folder)
{
	auto_free char *path = text_of("%s/cpu.stat", folder);
	auto_free char *statistics = read_text(path);
	long long usage_us;

	return statistics && sscanf(statistics, "usage_usec %lld", &usage_us) == 1 ?
		       usage_us * MICROSECOND :
		       0;
}
