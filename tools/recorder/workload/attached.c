#include "workload/attached.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cgroups.h"
#include "base/cpus.h"
#include "base/messages.h"
#include "workload/process_tree.h"

int64_t attached_cpu_ns(const struct options *o)
{
	size_t count = 0;

	if (o->attach.type == ATTACH_ALL)
		return machine_busy_ns();
	if (o->attach.type == ATTACH_CGROUP)
		return cgroup_cpu_ns(o->cgroup);
	while (count < MAX_ATTACHED_PIDS && o->attach.pids[count])
		count++;
	return tree_cpu_ns((const pid_t *)o->attach.pids, count, true);
}

int attached_exit_fd(const struct options *o)
{
	int fd;

	if (o->attach.type != ATTACH_PIDS)
		return -1;
	fd = syscall(SYS_pidfd_open, o->attach.pids[0], 0);
	if (fd < 0)
		fail(FAILED, "cannot attach to process %d: %s", o->attach.pids[0],
		     errno == ESRCH ? "it has exited" : strerror(errno));
	return fd;
}
