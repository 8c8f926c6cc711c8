#include "workload/process_tree.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/messages.h"

bool read_process(pid_t pid, struct process *process)
{
	auto_free char *path = text_of("/proc/%d/stat", pid);
	auto_free char *line = read_text(path);
	const char *after_name = line ? strrchr(line, ')') : NULL;
	long long user, system;

	process->pid = pid;
	if (!after_name ||
	    sscanf(after_name, ") %c %d %*s %*s %*s %*s %*s %lld %lld %*s %*s %*s %*s %lld %lld",
		   &process->state, &process->parent, &process->faults, &process->reaped_faults,
		   &user, &system) != 6)
		return false;
	process->reaped_ticks = user + system;
	return true;
}

static bool is_among(pid_t pid, const pid_t *pids, size_t count)
{
	while (count && pids[count - 1] != pid)
		count--;
	return count;
}

size_t find_trees(const pid_t *ancestors, size_t ancestor_count, struct process **result)
{
	struct process *all = allocated(calloc(ancestor_count + 1, sizeof(*all)));
	size_t count = 0, found;
	DIR *proc = opendir("/proc");
	struct dirent *entry;

	for (size_t i = 0; i < ancestor_count; i++)
		count += read_process(ancestors[i], &all[count]);
	found = count;
	while (proc && found && (entry = readdir(proc))) {
		pid_t pid = atoi(entry->d_name);

		all = allocated(reallocarray(all, count + 1, sizeof(*all)));
		count += pid && pid != getpid() && !is_among(pid, ancestors, ancestor_count) &&
			 read_process(pid, &all[count]);
	}
	if (proc)
		closedir(proc);
	for (size_t parent = 0; parent < found; parent++) {
		for (size_t i = found; i < count; i++) {
			struct process child = all[i];

			if (child.parent != all[parent].pid)
				continue;
			all[i] = all[found];
			all[found++] = child;
		}
	}
	*result = all;
	return found;
}

int signal_descendants(pid_t ancestor, int signal)
{
	auto_free struct process *tree = NULL;
	size_t count = find_trees(&ancestor, 1, &tree);
	int alive = 0;

	for (size_t i = 1; i < count; i++)
		alive += !kill(tree[i].pid, signal) && tree[i].state != 'Z';
	return alive;
}

int64_t process_cpu_ns(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
		return 0;
	return time.tv_sec * SECOND + time.tv_nsec;
}

int64_t tree_cpu_ns(const pid_t *ancestors, size_t ancestor_count, bool with_ancestors)
{
	auto_free struct process *tree = NULL;
	size_t count = find_trees(ancestors, ancestor_count, &tree);
	int64_t total_ns = 0;

	for (size_t i = 0; i < count; i++) {
		total_ns += tree[i].reaped_ticks * (SECOND / sysconf(_SC_CLK_TCK));
		if (i >= ancestor_count || with_ancestors)
			total_ns += process_cpu_ns(tree[i].pid);
	}
	return total_ns;
}
